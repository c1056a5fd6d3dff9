"""The climbs of one job: from several starts on a small cluster, then from the best on the job's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from chernforge.arrays import Array
from chernforge.design.ascent import Evaluation, Record, accepted, best_of, climb
from chernforge.design.family import Candidate, Family
from chernforge.design.job import Job
from chernforge.design.objectives import Merit, PhaseMerit, evaluate, shape_merit
from chernforge.design.result import Climb
from chernforge.design.starts import generic_near
from chernforge.design.tracker import Tracker
from chernforge.files import Files
from chernforge.label.machine import Machine
from chernforge.lattice.cluster import Cluster
from chernforge.progress import Progress
from chernforge.resources import map_threads

WIDE, NARROW = 0.08, 0.02
"""Over the interaction scale: the width of the smooth minima while scouting, and afterwards."""
FLATNESS_WEIGHT = 4.0
"""Beside the trace condition, in the search for an ideal start with a dispersion."""
READINGS = ("score", "gap", "splitting", "entanglement_gap", "isolation")


@dataclass(eq=False)
class Climber:
    """`scale` is the energy that many-body objectives are measured in."""

    job: Job
    family: Family
    chern: int
    scale: float
    files: Files | None
    machine: Machine
    progress: Progress
    climbs: dict[str, Climb] = field(default_factory=dict)

    def best_shape(self, starts: Mapping[str, Array]) -> Evaluation:
        merit = partial(shape_merit, {self.job.settings.target: 1.0})
        return best_of(self._each(starts, lambda name, x, _: self._climb(name, merit, x, ())))

    def ideal_start(self, x: Array) -> Array:
        """The nearby band that best meets the trace condition, which costs no diagonalization."""
        weights = {"trace": 1.0} | ({} if self.job.projection.flat else {"flatness": FLATNESS_WEIGHT})
        return self._climb("towards an ideal band", partial(shape_merit, weights), x, ()).x

    def scouted(self, starts: Mapping[str, Array]) -> Evaluation:
        """Climb from each of `starts`, and compare the ends and the chosen starts on the job's clusters."""
        clusters = [self.job.scout] if self.job.scout else self.job.clusters
        ends = self._each(starts, lambda name, x, threads: self.on(clusters, name, x, WIDE, threads))
        points = {name: x for name, x in starts.items() if not name.startswith("random")}
        points |= {f"the end from {name}": end.x for name, end in zip(starts, ends, strict=True)}
        return best_of(
            [self.on(self.job.clusters, f"rating {name}", x, steps=1) for name, x in points.items()]
        )

    def on(
        self,
        clusters: Sequence[Cluster],
        name: str,
        x: Array,
        width: float = NARROW,
        threads: int | None = None,
        steps: int | None = None,
    ) -> Evaluation:
        """The best point of a climb of the gap less splitting on `clusters`."""
        generic = generic_near(self.family, x, self.chern)
        machine = replace(self.machine, threads=threads or self.machine.threads)
        trackers = [Tracker(self.job, cluster, self.chern, generic, machine) for cluster in clusters]
        return self._climb(name, PhaseMerit(trackers, self.scale, width), x, clusters, steps)

    def _each(
        self, starts: Mapping[str, Array], run: Callable[[str, Array, int], Evaluation]
    ) -> list[Evaluation]:
        jobs = min(self.machine.threads, len(starts))
        threads = self.machine.threads // jobs
        ends = map_threads(lambda name: run(f"from {name}", starts[name], threads), starts, jobs)
        # Threads finish in any order.
        self.climbs |= {name: self.climbs.pop(name) for name in [f"from {start}" for start in starts]}
        return ends

    def _climb(
        self,
        name: str,
        merit: Callable[[Candidate], Merit],
        x: Array,
        clusters: Sequence[Cluster],
        steps: int | None = None,
    ) -> Evaluation:
        steps, record = steps or self.job.settings.steps, Record(name, self.files)

        def tick(done: int) -> None:
            if steps > 1:
                self.progress(f"design: {name}", done, steps)

        objective = partial(evaluate, self.family, self.chern, merit)
        try:
            climb(objective, x, self.family.bounds, steps, record, tick)
        finally:
            record.save()
        evaluations, path = record.evaluations, accepted(record.evaluations)
        if len(evaluations) < steps:
            self.progress(f"design: {name}", len(evaluations), len(evaluations))
        readings = {key: [getattr(evaluations[n], key) for n in path] for key in READINGS}
        self.climbs[name] = Climb(name, list(map(str, clusters)), len(evaluations), path, **readings)
        return best_of(evaluations)
