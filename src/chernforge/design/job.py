"""A design job, checked, and the clusters that it can use."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice

from chernforge.bands.adjoint import check_differentiable
from chernforge.bands.layer import Layer
from chernforge.bands.projection import ProjectionSettings
from chernforge.design.family import NO_BAND
from chernforge.design.manifold import Manifold, Order, manifold_of, wave_order
from chernforge.design.settings import KEYS_OF, SHAPES, DesignSettings
from chernforge.errors import InputError
from chernforge.label.manybody_settings import ManyBodySettings, check_manybody, space_of
from chernforge.label.topology import topology
from chernforge.lattice.chooser import clusters
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice
from chernforge.manybody.space import Space
from chernforge.manybody.verdict import LEAST_PERIOD, is_thin
from chernforge.models.model import Model
from chernforge.resources import require_memory

FEWEST_PARTICLES = 5
"""Of a cluster that is chosen: fewer particles or holes say little about a phase."""
AFFORDABLE_STATES = 10**6
"""A cluster for the final check may be larger than the job's if it has no more states than this."""
BYTES_PER_STATE = 100
"""A climb keeps each sector's vectors at two points."""
SCOUT_SAVING = 4
"""Starts are tried on a smaller cluster if that has this many times fewer states."""


@dataclass(frozen=True, eq=False)
class Job:
    """`projection` is a [manybody] table, unless the target is the shape of a band."""

    model: Model
    settings: DesignSettings
    projection: ProjectionSettings

    def __post_init__(self) -> None:
        check_differentiable(self.model, self.projection)
        self._check_keys()
        if self.is_shape:
            return
        if not isinstance(self.projection, ManyBodySettings):
            raise InputError(
                f'the target "{self.settings.target}" needs a cluster and particles, as in [manybody]; '
                f"these targets need none: {', '.join(SHAPES)}"
            )
        for cluster in (*self.clusters, *self.settings.verify):
            self.check_cluster(cluster)
        states = sum(self.space(cluster).states() for cluster in self.clusters)
        require_memory(BYTES_PER_STATE * states, "following the levels of every sector")
        for cluster in self.settings.verify:
            if _is_among(cluster, self.clusters):
                raise InputError(
                    f"verify: the cluster {cluster} is optimised on, so it is no independent check"
                )

    @property
    def is_shape(self) -> bool:
        return self.settings.target in SHAPES

    @property
    def needs_chern(self) -> bool:
        return not self.is_shape and self.settings.target != "cdw"

    @property
    def manybody(self) -> ManyBodySettings:
        assert isinstance(self.projection, ManyBodySettings)
        return self.projection

    @cached_property
    def lattice(self) -> Lattice:
        return Layer.of(self.model, self.projection.plane).model.lattice

    @cached_property
    def bands(self) -> range:
        return Layer.of(self.model, self.projection.plane).bands(self.projection.band)

    @cached_property
    def chern(self) -> int | None:
        """The one that is asked for, or else the model's own. It decides which states a filling has."""
        if self.settings.chern is None:
            with suppress(*NO_BAND):
                return topology(self.model, band=self.bands[0], gaps=False, plane=self.projection.plane).chern
        return self.settings.chern

    @property
    def clusters(self) -> list[Cluster]:
        """Those to optimise on."""
        return [] if self.is_shape else list(dict.fromkeys([self.manybody.cluster, *self.settings.clusters]))

    @cached_property
    def order(self) -> Order | None:
        if self.settings.target != "cdw":
            return None
        return wave_order(self.space(self.manybody.cluster), self.lattice, self.settings.order)

    def on(self, cluster: Cluster) -> ManyBodySettings:
        """The [manybody] table at the same filling on another cluster."""
        own = self.manybody
        if cluster == own.cluster:
            return own
        ratio = Fraction(cluster.sites, own.cluster.sites)
        particles, polarisation = own.particles * ratio, (own.polarisation or 0) * ratio
        if particles.denominator > 1 or polarisation.denominator > 1:
            filling = Fraction(own.particles, own.cluster.sites)
            raise InputError(
                f"the cluster {cluster} of {cluster.sites} sites cannot have the filling {filling}"
            )
        changes = {"cluster": cluster, "particles": int(particles), "kept": None, "twist": None}
        return own.changed(**changes | ({"polarisation": int(polarisation)} if polarisation else {}))

    def space(self, cluster: Cluster) -> Space:
        """The space that is solved, of particles or of holes."""
        return space_of(self.model, self.on(cluster)).smaller_picture()

    def manifold(self, cluster: Cluster, chern: int | None) -> Manifold:
        space = self.space(cluster)
        order = self.order and wave_order(space, self.lattice, self.order)
        return manifold_of(space, self.settings.target, chern, order, self.on(cluster).kept)

    def check_cluster(self, cluster: Cluster) -> None:
        """Refuse a cluster on which the labeller could never find the target."""
        check_manybody(self.model, self.on(cluster))
        manifold = self.manifold(cluster, self.chern)
        if is_thin(cluster, self.lattice):
            raise InputError(
                f"the cluster {cluster} is under {LEAST_PERIOD} cells wide, too thin to show a phase"
            )
        if manifold.count is None and manifold.cut.kept and self.settings.over != "parameters":
            raise InputError(
                "only its Hall number identifies the state at this filling, and form factors have none; "
                'use over = "parameters"'
            )
        if not manifold.cut.kept or (manifold.count or 0) >= manifold.cut.one_band:
            raise InputError(
                f"the cluster {cluster} is too small for an entanglement spectrum to show a phase"
            )

    @cached_property
    def scout(self) -> Cluster | None:
        """The small cluster on which all starts are tried, if there is one that saves time."""
        own = self.manybody.cluster
        for cluster in self._usable(range(1, own.sites)):
            if SCOUT_SAVING * self.space(cluster).states() > self.space(own).states():
                break
            if not _is_among(cluster, self.settings.verify):
                return cluster
        return None

    def unseen(self, seen: list[Cluster]) -> list[Cluster]:
        """Those of `verify`, or the roundest outside `seen`: a size up if affordable, else the largest."""
        if self.settings.verify or self.settings.over == "latent":
            return list(self.settings.verify)
        sites = self.manybody.cluster.sites
        larger = self._usable(range(sites + 1, 3 * sites), AFFORDABLE_STATES)
        choices = chain(larger, self._usable(range(sites, 0, -1)))
        return list(islice((cluster for cluster in choices if not _is_among(cluster, seen)), 1))

    def _usable(self, sizes: range, most_states: float = float("inf")) -> Iterator[Cluster]:
        for sites in sizes:
            with suppress(InputError):
                space = self.space(Cluster.of((1, sites)))
                if space.particles < FEWEST_PARTICLES or space.states() > most_states:
                    continue
                for choice in clusters(self.lattice, sites):
                    with suppress(InputError):
                        self.check_cluster(choice.cluster)
                        yield choice.cluster

    def _check_keys(self) -> None:
        settings, projection = self.settings, self.projection
        given = settings.model_fields_set
        for over, keys in KEYS_OF.items():
            if over != settings.over and (stray := given.intersection(keys)):
                raise InputError(f'{min(stray)} applies only with over = "{over}"')
        if self.is_shape and (settings.over != "parameters" or settings.clusters or settings.verify):
            raise InputError(f'over, clusters and verify do not apply to the target "{settings.target}"')
        if settings.order is not None and settings.target != "cdw":
            raise InputError('order applies only to the target "cdw"')
        if settings.chern == 0 and self.needs_chern:
            raise InputError("a fractional state needs a Chern number other than 0")
        is_plain = len(self.bands) == 1
        if settings.target == "trace" and not is_plain:
            raise InputError("the trace condition needs a single band")
        if settings.over != "parameters" and not (
            is_plain and projection.normal_order and not projection.partner
        ):
            raise InputError(
                "designed form factors are those of one band, with no partner and in normal order"
            )


def _is_among(cluster: Cluster, others: list[Cluster] | tuple[Cluster, ...]) -> bool:
    """Whether one of `others` is the same torus, whatever periods it is written with."""
    return any(other.sites == cluster.sites and other.holds(cluster.momenta).all() for other in others)
