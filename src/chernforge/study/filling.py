"""Computing the chunks that a folder lacks."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chernforge.arrays import Array, Samples
from chernforge.files import Files
from chernforge.models.tight_binding import TightBinding
from chernforge.progress import Progress
from chernforge.resources import available_memory
from chernforge.store import chunk
from chernforge.store.folder import provenance
from chernforge.store.results import MANYBODY, PARAMETER, SAMPLES, Results, as_array, part_name
from chernforge.study import labelling
from chernforge.study.definition import Study
from chernforge.study.workers import Workers, process_workers

if TYPE_CHECKING:
    from chernforge.manybody.space import Space

Numbers = range | Array

# A chunk is what an interruption can cost, so its size follows the labeller's speed.
CHUNK_SECONDS = 2.0
GROWTH = 256
LARGEST_CHUNK = 1 << 17
LARGEST_CHUNK_BYTES = 32_000_000
BYTES_PER_DIAGONALIZATION = 2000
STATES_PER_THREAD = 4000
"""A label spends enough time in kernels to keep one thread busy for so many states of a sector."""
STATES_PER_PROCESS = 100_000
"""The work that repays starting a process. A label counts as its sector's states, and its overhead."""
LABEL_OVERHEAD_STATES = 600
PROCESS_BYTES = 6 * 10**8


@dataclass(frozen=True)
class Computed:
    name: str
    content: Any
    count: int
    seconds: float


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It returns a file's bytes, so it needs no access to the folder."""

    study: Study
    device: str
    attributes: Mapping[str, str | int]

    def single_particle(self, numbers: range) -> Computed:
        started = time.perf_counter()
        samples = self.study.plan.draw(numbers.start, numbers.stop)
        columns = labelling.single_particle(self.study, samples, self.device)
        return self._encoded(
            numbers, {PARAMETER + n: values for n, values in samples.items()} | columns, started
        )

    def many_body(self, numbers: Numbers, samples: Samples, threads: int) -> Computed:
        started = time.perf_counter()
        return self._encoded(numbers, labelling.many_body(self.study, samples, threads, self.device), started)

    def _encoded(self, numbers: Numbers, columns: Any, started: float) -> Computed:
        seconds = time.perf_counter() - started
        content = chunk.encode(as_array(numbers), columns, self.attributes)
        return Computed(part_name(numbers[0], numbers[-1] + 1), content, len(numbers), seconds)


def bytes_per_sample(study: Study) -> int:
    """About how much disk a sample takes."""
    parameters = sum(
        16 if isinstance(study.plan.reference[name], complex) else 8 for name in study.plan.names
    )
    has_gaps = study.where is not None or (study.topology is not None and study.topology.gaps)
    is_diagonalized = study.manybody is not None and study.where is None
    return parameters + 16 + 24 * has_gaps + BYTES_PER_DIAGONALIZATION * is_diagonalized


def fill(study: Study, files: Files, workers: Workers, threads: int, device: str, progress: Progress) -> None:
    """Label and store every sample that is not stored yet: all single-particle results, then the rest."""
    results = Results(files.directory)
    job = Job(study, device, provenance(results.manifest))
    missing = results.missing(SAMPLES)
    what = "sampling" if study.topology is None else "labelling"
    computed = _single_particle(job, missing, workers)
    _store(computed, files, SAMPLES, missing, results.count, lambda *counts: progress(what, *counts))

    results = Results(files.directory)
    missing = results.missing(MANYBODY)
    computed = _many_body(job, results, missing, workers, threads)
    total = len(results.selected())
    _store(computed, files, MANYBODY, missing, total, lambda *counts: progress("diagonalizing", *counts))


def _store(
    chunks: Iterator[Computed],
    files: Files,
    layer: str,
    missing: Sequence[Numbers],
    total: int,
    progress: Callable[[int, int], None],
) -> None:
    if missing:
        done = total - sum(map(len, missing))
        progress(done, total)
        for computed in chunks:
            files.write_bytes(f"{layer}/{computed.name}", computed.content)
            done += computed.count
            progress(done, total)


def _single_particle(job: Job, missing: Sequence[Numbers], workers: Workers) -> Iterator[Computed]:
    largest = max(1, min(LARGEST_CHUNK, LARGEST_CHUNK_BYTES // bytes_per_sample(job.study)))
    model = job.study.model
    size = min(max(1, 4096 // len(model.orbitals) ** 3), largest) if isinstance(model, TightBinding) else 1
    # Toward the end the chunks shrink, so that all workers finish together.
    pieces = _cut(missing, lambda left: min(size, max(left // workers.slots(), size // 8, 1)))
    for computed in _as_completed(workers, ((job.single_particle, numbers) for numbers in pieces)):
        yield computed
        in_time = int(computed.count * CHUNK_SECONDS / max(computed.seconds, 1e-6))
        size = max(1, min(in_time, max(size, GROWTH * computed.count), largest))


def _many_body(
    job: Job, results: Results, missing: Sequence[Numbers], workers: Workers, threads: int
) -> Iterator[Computed]:
    from chernforge.label.manybody_settings import space_of
    from chernforge.manybody.kernels import LANES
    from chernforge.manybody.workspace import batch_size

    assert job.study.manybody is not None
    space = space_of(job.study.model, job.study.manybody).smaller_picture()
    batch = batch_size(space, threads, job.device) if workers.is_local else batch_size(space, 1)
    count = sum(map(len, missing))
    if workers.is_local and (batch <= LANES or count <= LANES * threads):
        # Memory is short or the samples are few, so the labeller shares out the threads itself.
        for numbers in _cut(missing, lambda left: batch * threads if batch > 1 else 1):
            yield job.many_body(numbers, results.read([], None, numbers).samples, threads)
        return
    processes = _processes(space, count, threads) if workers.is_local and job.device == "cpu" else 0
    with process_workers(processes) if processes else nullcontext(workers) as used:
        pieces = _cut(missing, lambda left: batch if left > LANES * used.slots() else min(batch, LANES))
        calls = ((job.many_body, numbers, results.read([], None, numbers).samples, 1) for numbers in pieces)
        yield from _as_completed(used, calls)


def _processes(space: "Space", count: int, threads: int) -> int:
    """How many processes do better than threads, which wait for Python's lock; 0 if none do."""
    states = space.states() // space.cluster.sites
    repaid = count * (states + LABEL_OVERHEAD_STATES) // STATES_PER_PROCESS
    processes = min(threads, repaid, available_memory() // (2 * PROCESS_BYTES))
    return processes if processes > max(1, states / STATES_PER_THREAD) else 0


def _cut(stretches: Sequence[Numbers], size: Callable[[int], int]) -> Iterator[Numbers]:
    """Pieces of `stretches`, each of at most `size(how many numbers are left)` when it is asked for."""
    left, queue = sum(map(len, stretches)), deque(stretches)
    while queue:
        numbers, count = queue.popleft(), size(left)
        if len(numbers) > count:
            queue.appendleft(numbers[count:])
        left -= len(numbers[:count])
        yield numbers[:count]


def _as_completed(workers: Workers, calls: Iterator[tuple[Any, ...]]) -> Iterator[Computed]:
    """The results of `calls`. One waits beyond those that run, so no worker idles and memory is bounded."""
    running: set[Future[Computed]] = set()
    try:
        while True:
            while len(running) <= workers.slots() and (call := next(calls, None)):
                running.add(workers.executor.submit(*call))
            if not running:
                return
            done, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            for future in sorted(done, key=lambda future: future.exception() is not None):
                yield future.result()
    finally:
        for future in running:
            future.cancel()
