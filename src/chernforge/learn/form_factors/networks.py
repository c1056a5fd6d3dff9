"""The encoders and decoders. An encoder returns the means and the log variances of the latent point."""

from itertools import pairwise

import torch
from torch import nn

IMAGE = (32, 64)
PIXELS = IMAGE[0] * IMAGE[1]
FILTERS = 4


def build(network: str, features: int, latent: int) -> nn.ModuleDict:
    """The "encoder" and the "decoder" of the named network."""
    encoder, decoder = _BUILDERS[network](features, latent)
    return nn.ModuleDict({"encoder": encoder, "decoder": decoder})


def weight_count(network: str, features: int, latent: int) -> int:
    with torch.device("meta"):
        return sum(weights.numel() for weights in build(network, features, latent).parameters())


def layer_widths(half: nn.Module) -> list[int]:
    """The widths on either side of the fully connected layers of an encoder or a decoder."""
    widths: list[int] = []
    for name, layer in half.named_modules():
        if isinstance(layer, nn.Linear) and "attention" not in name:
            widths += [layer.in_features] * (widths[-1:] != [layer.in_features]) + [layer.out_features]
    return widths


def _stack(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def _subspace(features: int, latent: int) -> tuple[nn.Module, nn.Module]:
    return (
        _stack(features, 128, 128, 2 * latent, activation=nn.SiLU),
        _stack(latent, 128, 128, 128, features, activation=nn.SiLU),
    )


def _convolutional(features: int, latent: int) -> tuple[nn.Module, nn.Module]:
    """Wu's: FC 2048, a 3x3 convolution of that 32x64 image into 4 channels, FC 4096; and its mirror."""
    encoder = nn.Sequential(
        nn.Linear(features, PIXELS),
        nn.ReLU(),
        nn.Unflatten(1, (1, *IMAGE)),
        nn.Conv2d(1, FILTERS, 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        _stack(FILTERS * PIXELS, 4096, 2 * latent),
    )
    decoder = nn.Sequential(
        _stack(latent, 4096, FILTERS * PIXELS),
        nn.ReLU(),
        nn.Unflatten(1, (FILTERS, *IMAGE)),
        nn.ConvTranspose2d(FILTERS, 1, 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(PIXELS, features),
    )
    return encoder, decoder


def _fully_connected(features: int, latent: int) -> tuple[nn.Module, nn.Module]:
    return _stack(features, PIXELS, 1024, 512, 2 * latent), _stack(latent, 512, 1024, PIXELS, features)


class _Attention(nn.Module):
    """A transformer layer whose tokens are the rows of the image."""

    def __init__(self) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.02 * torch.randn(IMAGE))
        self.attention = nn.TransformerEncoderLayer(IMAGE[1], 4, 256, dropout=0.0, batch_first=True)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.attention(pixels.unflatten(1, IMAGE) + self.positions).flatten(1)


def _transformer(features: int, latent: int) -> tuple[nn.Module, nn.Module]:
    return (
        nn.Sequential(nn.Linear(features, PIXELS), _Attention(), _stack(PIXELS, 512, 2 * latent)),
        nn.Sequential(_stack(latent, 512, PIXELS), _Attention(), nn.Linear(PIXELS, features)),
    )


_BUILDERS = {
    "subspace": _subspace,
    "wu": _convolutional,
    "fully_connected": _fully_connected,
    "transformer": _transformer,
}
