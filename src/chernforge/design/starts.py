"""The points that climbs start from."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from chernforge.arrays import Array
from chernforge.design.family import NO_BAND, Candidate, Family
from chernforge.design.job import Job
from chernforge.design.parameter_family import ParameterFamily
from chernforge.errors import InputError, located

RADII = (2.0, 4.0, 8.0)
"""The distances of random starts, in units of the variables."""
MOST_DRAWS = 300
"""For each start that is wanted."""
NEARBY = 0.1


def prototype_points(job: Job, family: Family) -> list[Array]:
    """The given prototypes as points of `family`; from a summary, all that are not of a trivial class."""
    given = job.settings.prototypes
    if not given or not isinstance(family, ParameterFamily):
        return []
    with located("prototypes"):
        points = _read_prototypes(given) if isinstance(given, Path) else given
        return [family.variables.coordinates(job.model.set(**point).parameters) for point in points]


def choose_starts(job: Job, family: Family, count: int) -> tuple[int | None, dict[str, Array]]:
    """The Chern number to keep, and points that have it: the model, prototypes, random ones up to `count`."""
    given = {"model": family.start}
    given |= {f"prototype {n}": x for n, x in enumerate(prototype_points(job, family), 1)}
    cherns = {name: chern_at(family, x) for name, x in given.items()}
    chern = job.settings.chern
    if chern is None:
        chern = next((own for own in cherns.values() if own or (own == 0 and not job.needs_chern)), None)
    starts = {name: x for name, x in given.items() if chern is not None and cherns[name] == chern}
    if not isinstance(family, ParameterFamily):
        return chern, starts
    found = 0
    for x in islice(_draws(family, job.settings.seed), MOST_DRAWS * count):
        if len(starts) >= count:
            break
        own = chern_at(family, x)
        if own is not None and (own == chern or (chern is None and (abs(own) == 1 or not job.needs_chern))):
            found += 1
            chern, starts[f"random {found}"] = own, x
    return chern, starts


def chern_at(family: Family, x: Array) -> int | None:
    with suppress(*NO_BAND):
        return family.at(x).chern
    return None


def generic_near(family: Family, x: Array, chern: int) -> Candidate | None:
    """A point beside `x` that has no symmetry but those of the whole family."""
    low, high = np.clip([x - NEARBY, x + NEARBY], *family.bounds.T)
    for point in np.random.default_rng(0).uniform(low, high, (8, len(x))):
        if chern_at(family, point) == chern:
            return family.at(point)
    return None


def _draws(family: Family, seed: int) -> Iterator[Array]:
    generator, start = np.random.default_rng(seed), family.start
    for radius in cycle(RADII):
        reach = radius * np.sqrt(3 / len(start))
        yield generator.uniform(*np.clip([start - reach, start + reach], *family.bounds.T))


def _read_prototypes(path: Path) -> list[dict[str, object]]:
    try:
        prototypes = json.loads(path.read_bytes())["prototypes"]
        return [dict(one["parameters"]) for one in prototypes if one["label"] not in (0, "none")]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not the summary.json of a study with [statistics]") from None
