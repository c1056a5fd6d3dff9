"""The one training loop of every network, which resumes from its checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from chernforge.arrays import Array
from chernforge.files import Files
from chernforge.learn.form_factors.networks import build
from chernforge.progress import silent

CHECKPOINT_SECONDS = 60.0
DRAWS = 32
"""Latent draws for each sample when a loss is measured."""
ROWS_AT_ONCE = 64
JOLTED_ONE_IN = 8


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that decides a training run, given the data."""

    network: str
    latent: int
    epochs: int
    batch: int
    learning_rate: float
    anneal: bool
    """Warm the learning rate up and let it fall to zero, instead of holding it."""
    jolt: float
    """The noise on the encoder's input for a few samples of each batch, in units of `scale`."""
    kl_weight: float
    scale: float
    """The networks see features / scale. One number for all features keeps the loss what it is."""
    seed: int


@contextmanager
def threads_for(network: str) -> Iterator[None]:
    """One thread for the small network: more gain nothing, and on a busy machine they wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1 if network == "subspace" else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def train(
    features: Array,
    recipe: Recipe,
    device: str = "cpu",
    checkpoint: Path | None = None,
    after_epoch: Callable[[], None] = silent,
) -> nn.ModuleDict:
    """Minimize |x - decoded|^2 + kl_weight * KL with AdamW. A resumed run ends with the same weights."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        network = build(recipe.network, features.shape[1], recipe.latent).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=1e-2, fused=True)
    done = _restore(checkpoint, network, optimizer) if checkpoint and checkpoint.exists() else 0
    samples, saved_at = torch.as_tensor(features, device=device), time.monotonic()
    for epoch in range(recipe.epochs):
        if epoch >= done:
            _run_epoch(network, optimizer, samples, recipe, epoch)
            last = epoch + 1 == recipe.epochs
            if checkpoint and (last or time.monotonic() - saved_at >= CHECKPOINT_SECONDS):
                _save(checkpoint, network, {} if last else optimizer.state_dict()["state"], epoch + 1)
                saved_at = time.monotonic()
        after_epoch()
    optimizer.zero_grad()
    return network.eval()


@torch.no_grad()
def mean_losses(network: nn.ModuleDict, features: Array, scale: float) -> tuple[float, float]:
    """The reconstruction loss, averaged over latent draws as in training, and the KL divergence."""
    device, random = next(network.parameters()).device, np.random.default_rng(0)
    totals = np.zeros(2)
    for batch in torch.as_tensor(features).split(ROWS_AT_ONCE):
        encoded = network["encoder"](batch.to(device) / scale)
        for _ in range(DRAWS):
            terms = _losses(network, batch.to(device), encoded, scale, random)
            totals += [term.sum().item() for term in terms]
    reconstruction, divergence = totals / (DRAWS * len(features))
    return float(reconstruction), float(divergence)


@torch.no_grad()
def evaluate(half: nn.Module, inputs: Array) -> Array:
    """The output of an encoder or a decoder."""
    rows = torch.as_tensor(inputs, dtype=torch.float32, device=next(half.parameters()).device)
    return torch.cat([half(batch) for batch in rows.split(ROWS_AT_ONCE)]).cpu().numpy()


def input_gradient(half: nn.Module, inputs: Array, output_gradient: Array) -> Array:
    device = next(half.parameters()).device
    rows = torch.tensor(inputs, dtype=torch.float32, device=device, requires_grad=True)
    (gradient,) = torch.autograd.grad(half(rows), rows, torch.as_tensor(output_gradient, device=device))
    return gradient.cpu().numpy().astype(float)


def _losses(
    network: nn.ModuleDict,
    batch: torch.Tensor,
    encoded: torch.Tensor,
    scale: float,
    random: np.random.Generator,
) -> tuple[torch.Tensor, torch.Tensor]:
    mean, log_variance = encoded.chunk(2, dim=1)
    log_variance = log_variance.clamp(-30, 20)  # One early overflow would ruin the weights for good.
    noise = torch.as_tensor(random.standard_normal(mean.shape, dtype=np.float32), device=mean.device)
    decoded = scale * network["decoder"](mean + noise * (log_variance / 2).exp())
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
    return (decoded - batch).square().sum(dim=1), divergence


def _run_epoch(
    network: nn.ModuleDict,
    optimizer: torch.optim.Optimizer,
    samples: torch.Tensor,
    recipe: Recipe,
    epoch: int,
) -> None:
    random = np.random.default_rng([recipe.seed, epoch])
    batches = np.array_split(random.permutation(len(samples)), math.ceil(len(samples) / recipe.batch))
    weights = list(network.parameters())
    for step, rows in enumerate(batches):
        progress = (epoch + (step + 0.5) / len(batches)) / recipe.epochs
        decay = min(progress / 0.03, 1 - progress) if recipe.anneal else 1.0
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * decay
        batch = samples[rows]
        encoded = network["encoder"](_jolted(batch / recipe.scale, recipe.jolt, random))
        reconstruction, divergence = _losses(network, batch, encoded, recipe.scale, random)
        optimizer.zero_grad()
        (reconstruction / recipe.kl_weight + divergence).mean().backward()
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimizer.step()


def _jolted(inputs: torch.Tensor, jolt: float, random: np.random.Generator) -> torch.Tensor:
    """Without noise, the encoder sends a sample unlike any it has seen to an arbitrary latent point."""
    if jolt:
        some = inputs[: len(inputs) // JOLTED_ONE_IN]
        noise = jolt * random.random((len(some), 1)) * random.standard_normal(some.shape)
        some += torch.as_tensor(noise, dtype=some.dtype, device=some.device)
    return inputs


def _save(
    path: Path, network: nn.ModuleDict, moments: dict[int, dict[str, torch.Tensor]], epochs: int
) -> None:
    tensors = {f"{index}/{name}": value for index, state in moments.items() for name, value in state.items()}
    with Files(path.parent).writing(path.name) as temporary:
        save_file({**network.state_dict(), **tensors, "epochs": torch.tensor(epochs)}, temporary)


def _restore(path: Path, network: nn.ModuleDict, optimizer: torch.optim.Optimizer) -> int:
    """Load a checkpoint, and return how many epochs it has behind it."""
    tensors = load_file(path)
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key in filter(lambda key: "/" in key, tensors):
        index, name = key.split("/")
        moments.setdefault(int(index), {})[name] = tensors[key].clone()
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    return int(tensors["epochs"])
