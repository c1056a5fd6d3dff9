"""The search of a latent space for charge density waves, which blind draws hardly ever hit."""

from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.label.manybody_settings import ManyBodySettings, space_of
from chernforge.learn.form_factors.bands import Findings, geometry, job_band
from chernforge.learn.form_factors.latent import LatentSpace
from chernforge.learn.form_factors.mean_field import wave_promise
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.progress import silent
from chernforge.resources import map_threads

DRAWS_PER_CLIMB = 16
WIDTHS = (1, 2, 3)
"""Of the draws, in units of the `width` of an extrapolation."""
ROUNDS = ((4, 16, 0.5), (2, 24, 0.25), (1, 32, 0.125))
"""The climbs for each point that is wanted, the evaluations of each, and its first step over `width`."""
HOPELESS = -10.0


def search_waves(
    space: LatentSpace,
    settings: ManyBodySettings,
    *,
    chern: int,
    least_metric: float = 0.0,
    count: int = 8,
    width: float = 2.0,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[int, int], None] = silent,
) -> Findings:
    """Up to `count` `latent` points, by descending `promise` of a wave.

    As in the paper, they have the Chern number (which the mesh must resolve) and at least this Wu metric.
    Nelder-Mead climbs the `wave_promise` from the best of some draws; each round keeps the better half.
    """
    if settings.bosons:
        raise InputError("the search for waves rests on Slater determinants, and so needs fermions")
    draws = space.extrapolate(DRAWS_PER_CLIMB * ROUNDS[0][0] * count, width, seed)
    points = draws * np.resize(WIDTHS, len(draws))[:, None]
    reach = float(np.linalg.norm(points, axis=1).max())
    promise = partial(_promise, space, settings, chern, least_metric, reach)
    space.generate(points[:1])  # What the threads share is read once, before they start.
    with threadpool_limits(1):
        progress(0, len(ROUNDS) + 1)
        values = np.array(map_threads(promise, points, threads))
        for done, (climbs, evaluations, step) in enumerate(ROUNDS, 1):
            progress(done, len(ROUNDS) + 1)
            starts = points[_best_apart(points, values, step * width)[: climbs * count]]
            if not len(starts):
                break
            ends = map_threads(partial(_climb, promise, evaluations, step * width), starts, threads)
            points, values = (np.array(column) for column in zip(*ends, strict=True))
    progress(len(ROUNDS) + 1, len(ROUNDS) + 1)
    order = _best_apart(points, values, 0.0)
    return {"latent": points[order], "promise": values[order]}


def _best_apart(points: Array, values: Array, distance: float) -> Array:
    """The rows that are not hopeless, best first, less those within `distance` of a better one."""
    kept: list[int] = []
    for row in np.argsort(-values)[: (values > HOPELESS).sum()]:
        if (np.linalg.norm(points[kept] - points[row], axis=1) > distance).all():
            kept.append(row)
    return np.array(kept, dtype=int)


def _promise(
    space: LatentSpace,
    settings: ManyBodySettings,
    chern: int,
    least_metric: float,
    reach: float,
    point: Array,
) -> float:
    sample = space.generate(point[None])
    found = geometry(sample.layout, sample.form_factors[0])
    passes = found["resolved"] and found["chern"] == chern and found["wu_metric"] >= least_metric
    if not passes or np.linalg.norm(point) > reach:
        return HOPELESS
    band = job_band(sample, settings)
    return wave_promise(band_hamiltonian(band, space_of(band, settings)))


def _climb(
    promise: Callable[[Array], float], evaluations: int, step: float, start: Array
) -> tuple[Array, float]:
    from scipy.optimize import minimize

    simplex = start + step * np.eye(len(start) + 1, len(start), -1)
    options = {"maxfev": evaluations + len(start), "initial_simplex": simplex}
    end = minimize(lambda point: -promise(point), start, method="Nelder-Mead", options=options)
    return end.x, -float(end.fun)
