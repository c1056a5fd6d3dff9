"""The cost of an empty [statistics] beside that of labelling the same samples."""

import time
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness import Peers, Row

from chernforge.study.run import run

EXAMPLES = Path(__file__).parents[1] / "examples"
CLOUDS = {"mertz_haldane": "19 features", "mertz_generic": "37 features"}
COUNT = 2_000_000


def rows(peers: Peers) -> list[Row]:
    found = []
    for name, size in CLOUDS.items():
        study = tomllib.loads((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8"))
        _without_and_with(study, 5000)  # Loads the kernels.
        labelling, statistics = _without_and_with(study, COUNT)
        job = f"`[statistics]` with its figures, {COUNT:,} samples of {size}"
        found.append(Row(job, statistics, "our own `run` without it", labelling, target=1))
    return found


def _without_and_with(study: dict[str, Any], count: int) -> tuple[float, float]:
    """The time of a run without the table, and that of a second run which adds it to the stored samples."""
    study = study | {"sample": [study["sample"][0] | {"count": count}]}
    plain = {key: value for key, value in study.items() if key != "statistics"}
    times = []
    with TemporaryDirectory() as folder:
        for content in (plain, study):
            start = time.perf_counter()
            run(content, folder, threads=1, quiet=True)
            times.append(time.perf_counter() - start)
    return times[0], times[1]
