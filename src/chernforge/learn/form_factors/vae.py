"""The variational autoencoder of form factors."""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, require_extra
from chernforge.files import Files
from chernforge.formats.form_factor_file import Layout
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice
from chernforge.learn.form_factors.dataset import FormFactorSet
from chernforge.learn.form_factors.gauge import Gauge
from chernforge.learn.form_factors.pca import principal_components
from chernforge.learn.form_factors.settings import VaeSettings
from chernforge.progress import silent
from chernforge.resources import require_memory

if TYPE_CHECKING:
    from chernforge.learn.form_factors.training import Recipe

RESOLVED_VARIANCE = 100.0
"""Data with less total variance get a KL weight under 1, which resolves them as finely as data with this."""
BYTES_PER_WEIGHT = 24
"""The weight, its gradient, AdamW's two moments, the best seed's weight, and room to write a checkpoint."""


@dataclass(frozen=True)
class Loss:
    """Means over samples. The reconstruction loss covers all entries, also what a subspace misses."""

    reconstruction: float
    kl: float
    total: float
    """reconstruction + kl_weight * kl"""


@dataclass(frozen=True, eq=False, kw_only=True)
class Vae:
    """A trained autoencoder. Form factors have the shape (samples, transfers, channels, sites)."""

    network: Any
    recipe: "Recipe"
    gauge: Gauge
    mean: Array
    basis: Array | None
    """The orthonormal directions whose coefficients the network sees; None if it sees every entry."""

    @property
    def widths(self) -> list[int]:
        """How many real numbers each layer holds, from the form factor to the latent point and back."""
        from chernforge.learn.form_factors.networks import layer_widths

        encoder, decoder = (layer_widths(self.network[half]) for half in ("encoder", "decoder"))
        entries = [] if self.basis is None else [2 * self.mean.size]
        return [*entries, *encoder[:-1], *decoder, *entries]

    def encode(self, form_factors: Array | FormFactorSet) -> Array:
        """The means (samples, latent) of the latent points of form factors, given in any gauge."""
        from chernforge.learn.form_factors.training import evaluate

        if isinstance(form_factors, FormFactorSet):
            return np.concatenate([self.encode(chunk) for chunk in form_factors.chunks()])
        features = _project(self._fixed(form_factors) - self.mean, self.basis)
        return evaluate(self.network["encoder"], features / self.recipe.scale)[:, : self.recipe.latent]

    def decode(self, points: Array) -> Array:
        """The form factors at latent points (points, latent)."""
        from chernforge.learn.form_factors.training import evaluate

        if np.shape(points)[1:] != (self.recipe.latent,):
            raise InputError(f"points must have the shape (points, {self.recipe.latent}): {np.shape(points)}")
        features = self.recipe.scale * evaluate(self.network["decoder"], points)
        entries = features if self.basis is None else features @ _as_reals(self.basis)
        return self.mean + entries.view(np.complex64).reshape(-1, *self.mean.shape)

    def pull_back(self, point: Array, gradient: Array) -> Array:
        """The adjoint of `decode`: from d/dRe + i d/dIm of the form factor at one `point`, d/d(point)."""
        from chernforge.learn.form_factors.training import input_gradient

        slopes = self.recipe.scale * _project(gradient[None], self.basis)
        return input_gradient(self.network["decoder"], np.asarray(point)[None], slopes)[0]

    def loss(self, data: FormFactorSet, members: Array | None = None) -> Loss:
        """The loss on the samples `members` (indices or a mask; all by default)."""
        pieces = [_measure(self._fixed(chunk), self.mean, self.basis) for chunk in data.chunks(members)]
        features, missed = (np.concatenate(part) for part in zip(*pieces, strict=True))
        return _loss(self.network, self.recipe, features, missed.mean())

    def save(self, path: Path | str) -> None:
        """Write one safetensors file that holds all that `load` needs."""
        import torch
        from safetensors.torch import save_file

        layout = self.gauge.layout
        arrays = {
            **{"mean": self.mean, "basis": self.basis, "reference": self.gauge.reference},
            **{
                "lattice": layout.lattice.vectors,
                "transfers": layout.transfers,
                "positions": layout.positions,
            },
        }
        tensors = {
            name: torch.tensor(array).contiguous() for name, array in arrays.items() if array is not None
        }
        metadata = {"recipe": json.dumps(asdict(self.recipe)), "cluster": json.dumps(asdict(layout.cluster))}
        with Files(Path(path).parent).writing(Path(path).name) as draft:
            save_file({**self.network.state_dict(), **tensors}, draft, metadata)

    @classmethod
    def load(cls, path: Path | str, device: str = "cpu") -> "Vae":
        check_device(device)
        from safetensors import SafetensorError, safe_open

        from chernforge.learn.form_factors.networks import build
        from chernforge.learn.form_factors.training import Recipe

        try:
            with safe_open(path, "pt") as file:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                recipe, cluster = (json.loads(file.metadata()[name]) for name in ("recipe", "cluster"))
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{path} is no autoencoder saved by chernforge: {error}") from None
        weights = {name: arrays.pop(name) for name in list(arrays) if "." in name}
        held = {name: tensor.numpy().copy() for name, tensor in arrays.items()}
        features = len(held["basis"]) if "basis" in held else 2 * held["mean"].size
        network = build(recipe["network"], features, recipe["latent"])
        network.load_state_dict(weights)
        torus = Cluster(Cluster.of(cluster["rows"]).rows, tuple(cluster["twist"]))
        layout = Layout(torus, Lattice(held["lattice"]), held["transfers"], held.get("positions"))
        return cls(
            network=network.to(device).eval(),
            recipe=Recipe(**recipe),
            gauge=Gauge(layout, held.get("reference")),
            mean=held["mean"],
            basis=held.get("basis"),
        )

    def _fixed(self, form_factors: Array) -> Array:
        if np.shape(form_factors)[1:] != self.mean.shape:
            wanted = ("samples", *self.mean.shape)
            raise InputError(f"form factors must have the shape {wanted}, got {np.shape(form_factors)}")
        return self.gauge.fix(form_factors)


def train_vae(
    data: FormFactorSet,
    members: Array | None = None,
    settings: VaeSettings | None = None,
    *,
    device: str = "cpu",
    checkpoints: Path | str | None = None,
    progress: Callable[[int, int], None] = silent,
    **keys: Any,
) -> Vae:
    """The best of several autoencoders, trained on `members` (indices or a mask; all by default).

    `keys` are those of `VaeSettings`. The same call resumes from the folder `checkpoints`.
    """
    settings = settings or VaeSettings.parse(keys)
    check_device(device)
    check_network(settings, math.prod(data.shape), len(data))
    from chernforge.learn.form_factors.training import threads_for, train

    subspace = principal_components(data, members, real=True)
    mean, basis = subspace.mean, subspace.components if settings.network == "subspace" else None
    features = np.concatenate([_project(chunk - mean, basis) for chunk in data.chunks(members)])
    first, epochs = _recipe(settings, len(features), float(subspace.variances.sum())), count(1)
    total = settings.seeds * first.epochs
    best, lowest = None, math.inf
    for seed in range(first.seed, first.seed + settings.seeds):
        recipe = replace(first, seed=seed)
        checkpoint = Path(checkpoints) / _checkpoint_name(recipe, features) if checkpoints else None
        with threads_for(recipe.network):
            network = train(features, recipe, device, checkpoint, lambda: progress(next(epochs), total))
            loss = _loss(network, recipe, features, 0.0).total
        if loss < lowest:
            best, lowest = Vae(network=network, recipe=recipe, gauge=data.gauge, mean=mean, basis=basis), loss
    if best is None:
        raise InputError("the training diverged for every seed: lower learning_rate")
    return best


def check_device(device: str) -> None:
    require_extra("ml", "torch", "safetensors")
    if device != "cpu":
        import torch

        if device != "cuda" or not torch.cuda.is_available():
            raise InputError(f"PyTorch cannot use the device {device!r} here; use cpu")


def check_network(settings: VaeSettings, entries: int, samples: int) -> None:
    """Refuse a network that cannot be trained in memory on form factors of so many complex `entries`."""
    if settings.network != "subspace":
        from chernforge.learn.form_factors.networks import weight_count

        weights = weight_count(settings.network, 2 * entries, settings.latent)
        job = f"the network {settings.network!r}, with {weights:.3g} weights (fewer shells make it smaller),"
        require_memory(BYTES_PER_WEIGHT * weights + 16 * entries * samples, job)


def _recipe(settings: VaeSettings, samples: int, variance: float) -> "Recipe":
    from chernforge.learn.form_factors.training import Recipe

    small = settings.network == "subspace"
    batch = settings.batch or (64 if small else 10)
    steps = min(7500, 1000 + 8 * samples)
    return Recipe(
        network=settings.network,
        latent=settings.latent,
        epochs=settings.epochs or (math.ceil(steps / math.ceil(samples / batch)) if small else 100),
        batch=batch,
        learning_rate=settings.learning_rate or (1e-2 if small else 1e-3),
        anneal=small,
        jolt=0.3 if small else 0.0,
        kl_weight=settings.kl_weight or min(1.0, variance / RESOLVED_VARIANCE),
        scale=math.sqrt(variance / (8 if small else RESOLVED_VARIANCE)),
        seed=settings.seed,
    )


def _as_reals(arrays: Array) -> Array:
    return np.ascontiguousarray(arrays, dtype=np.complex64).reshape(len(arrays), -1).view(np.float32)


def _project(deviations: Array, basis: Array | None) -> Array:
    """What the network sees of deviations from the mean."""
    return _as_reals(deviations) if basis is None else _as_reals(deviations) @ _as_reals(basis).T


def _measure(form_factors: Array, mean: Array, basis: Array | None) -> tuple[Array, Array]:
    """The features, and the squared norm that they miss."""
    features = _project(form_factors - mean, basis)
    whole = (np.abs(form_factors - mean) ** 2).sum(axis=(1, 2, 3), dtype=float)
    return features, (whole - (features**2).sum(axis=1, dtype=float)).clip(min=0)


def _loss(network: Any, recipe: "Recipe", features: Array, missed: float) -> Loss:
    from chernforge.learn.form_factors.training import mean_losses

    inside, kl = mean_losses(network, features, recipe.scale)
    return Loss(inside + float(missed), kl, inside + float(missed) + recipe.kl_weight * kl)


def _checkpoint_name(recipe: "Recipe", features: Array) -> str:
    """A name that no run on other data or with other settings shares."""
    digest = hashlib.sha256(repr(recipe).encode())
    digest.update(features.data)
    return f"seed{recipe.seed}-{digest.hexdigest()[:12]}.safetensors"
