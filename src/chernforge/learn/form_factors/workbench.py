"""A labelled data set with the models fitted to it, which Wu's experiments share."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array, Samples
from chernforge.errors import InputError, located, unknown_name
from chernforge.files import Files
from chernforge.formats.form_factor_file import FormFactors
from chernforge.label.manybody import ManyBodySettings
from chernforge.learn.form_factors.assess import assess, spectra
from chernforge.learn.form_factors.bands import Findings, geometry, joined
from chernforge.learn.form_factors.dataset import FormFactorSet
from chernforge.learn.form_factors.latent import LatentSpace
from chernforge.learn.form_factors.pca import PrincipalComponents, principal_components
from chernforge.learn.form_factors.settings import FEWEST_SAMPLES, ExperimentSettings
from chernforge.learn.form_factors.supervised import clusters, held_out_mask
from chernforge.learn.form_factors.vae import Vae, train_vae
from chernforge.models.parameters import read_number
from chernforge.progress import Progress, silent
from chernforge.resources import map_threads

IDENTITY, VAE, CHECKPOINTS = "experiments.json", "vae.safetensors", "checkpoints"
SHOWN_COMPONENTS = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Workbench:
    data: FormFactorSet
    phases: Array
    """The label of each sample, as a string."""
    manybody: ManyBodySettings
    folder: Path | str
    """Where the autoencoder and the findings are kept, so that interrupted work resumes."""
    parameters: Samples = field(default_factory=dict)
    numbers: Array | None = None
    """Each sample's number in its study, where that is not its row."""
    cherns: Array | None = None
    """Each sample's true Chern number (NaN for none), where more is known than the cluster shows."""
    settings: ExperimentSettings = field(default_factory=ExperimentSettings)
    threads: int = 1
    device: str = "cpu"
    progress: Progress = silent

    def __post_init__(self) -> None:
        count = len(self.data)
        for name, column in {"phases": self.phases, "cherns": self.cherns, **self.parameters}.items():
            if column is not None and np.shape(column) != (count,):
                raise InputError(f"{name} has the shape {np.shape(column)}, for {count} form factors")
        if count < FEWEST_SAMPLES:
            raise InputError(f"learning needs {FEWEST_SAMPLES} samples or more, got {count}")
        check_anchors(self.settings, tuple(self.parameters))
        object.__setattr__(self, "phases", np.asarray(self.phases).astype(str))

    @cached_property
    def files(self) -> Files:
        """The folder, unless it holds findings on other data or with other settings."""
        files = Files(Path(self.folder).expanduser())
        identity = {
            "settings": self.settings.model_dump(mode="json", exclude_defaults=True),
            "many-body settings": self.manybody.model_dump(mode="json", exclude_defaults=True),
            "phases": self.phases.tolist(),
            "data": self.data.fingerprint(),
        }
        if IDENTITY not in files:
            files.write_json(IDENTITY, identity)
        if other := [key for key, value in identity.items() if files.read_json(IDENTITY).get(key) != value]:
            raise InputError(f"{self.folder} holds experiments with other {other[0]}: choose another folder")
        return files

    @cached_property
    def held_out(self) -> Array:
        return held_out_mask(len(self.data))

    @cached_property
    def scored(self) -> Array:
        """The samples that have a phase to be found, unless too few do: "undetermined" is no phase."""
        known = self.phases != "undetermined"
        enough = known.sum() >= FEWEST_SAMPLES and 0 < (known & self.held_out).sum() < known.sum()
        return known if enough else np.ones_like(known)

    @cached_property
    def geometry(self) -> Findings:
        return joined(geometry(self.data.layout, chunk) for chunk in self.data.chunks())

    @cached_property
    def space(self) -> LatentSpace:
        """The latent space of the autoencoder, which never sees the held-out samples or any label."""
        return self._trained(VAE, self.settings)

    def decoder(self, number: int) -> LatentSpace:
        """`space`, or for a `number` above 0 that of a further network with a seed of its own."""
        seed = self.settings.seed + self.settings.seeds + number - 1
        further = self.settings.model_copy(update={"seed": seed, "seeds": 1})
        return self._trained(f"vae-{number}.safetensors", further) if number else self.space

    @cached_property
    def favoured(self) -> Array:
        """The FCI samples, or all if those are too few to have principal components of their own."""
        rows = np.flatnonzero(self.phases == "fci")
        return rows if len(rows) >= FEWEST_SAMPLES and self.data.varies(rows) else np.arange(len(self.data))

    @cached_property
    def favoured_chern(self) -> int:
        """The commonest Chern number of the `favoured` samples on the cluster's mesh."""
        cherns, counts = np.unique(self.geometry["chern"][self.favoured], return_counts=True)
        return int(cherns[counts.argmax()])

    @cached_property
    def basis(self) -> PrincipalComponents:
        """The principal components of the `favoured` samples."""
        count = max(SHOWN_COMPONENTS, self.settings.components)
        return principal_components(self.data, self.favoured, count=count)

    @cached_property
    def anchors(self) -> Array:
        """The samples that the settings name, or else the most ideal favoured one in each of 3 clusters."""
        if self.settings.anchors:
            return np.array([self._nearest_in_parameters(anchor) for anchor in self.settings.anchors])
        rows = self.favoured[np.argsort(self.geometry["wu_metric"][self.favoured])]
        groups = clusters(self.space.points[rows], 3, self.settings.seed)
        return np.sort(rows[np.unique(groups, return_index=True)[1]])

    @property
    def middle_anchor(self) -> int:
        return int(self.anchors[len(self.anchors) // 2])

    @property
    def count(self) -> int:
        """How many form factors an experiment diagonalizes."""
        return self.settings.generated or int(np.clip(len(self.data) // 8, 3, 16))

    def label(self, task: str, samples: FormFactors, originals: Array | None = None) -> Findings:
        """`assess` form factors, which may approximate the samples `originals`.

        The cluster may be too coarse to show a Chern number. An approximation that has the same flux
        through the cluster's mesh as its original is given the original's Chern number.
        """
        cherns = None
        if originals is not None and self.cherns is not None:
            flux = geometry(samples.layout, samples.form_factors)["chern"]
            cherns = np.where(flux == self.geometry["chern"][originals], self.cherns[originals], np.nan)
        progress = partial(self.progress, f"labelling {task}")
        return assess(
            samples, self.manybody, cherns=cherns, threads=self.threads, device=self.device, progress=progress
        )

    def label_fits(self, file: str, samples: FormFactors, fit: Callable[[FormFactors], Array]) -> Findings:
        """Replace each of `samples` by the Bloch states that `fit` gives, write the `file` and label them."""
        with threadpool_limits(1):
            fitted = map_threads(lambda row: fit(samples[row : row + 1]), range(len(samples)), self.threads)
        samples = replace(samples, form_factors=np.stack(fitted))
        samples.save(self.files.path(file))
        # The short fit of `physicality` only bounds a distance that is known to vanish.
        return self.label("Bloch states", samples) | {"distance": np.zeros(len(samples))}

    def spectra(self, sample: FormFactors, chern: float = np.nan) -> Findings:
        return spectra(sample, self.manybody, chern=chern, threads=self.threads, device=self.device)

    def _trained(self, name: str, settings: ExperimentSettings) -> LatentSpace:
        if name not in self.files:
            train_vae(
                self.data,
                ~self.held_out,
                settings,
                device=self.device,
                checkpoints=self.files.path(CHECKPOINTS),
                progress=partial(self.progress, "training the autoencoder"),
            ).save(self.files.path(name))
            shutil.rmtree(self.files.path(CHECKPOINTS))
        return LatentSpace(Vae.load(self.files.path(name), self.device), self.data)

    def _nearest_in_parameters(self, point: dict[str, float | str]) -> int:
        distances = [
            np.abs(self.parameters[name] - read_number(value)) ** 2 / (np.var(self.parameters[name]) or 1.0)
            for name, value in point.items()
        ]
        return int(np.sum(distances, axis=0).argmin())


def check_anchors(settings: ExperimentSettings, varied: tuple[str, ...]) -> None:
    for number, anchor in enumerate(settings.anchors or (), 1):
        with located(f"anchors[{number}]"):
            if not anchor:
                raise InputError("give the value of a varied parameter")
            for name, value in anchor.items():
                if name not in varied:
                    raise unknown_name("varied parameter", name, varied)
                read_number(value)
