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
PEER = "our own sampling, labelling and storing"


def rows(peers: Peers) -> list[Row]:
    found = []
    for name, size in CLOUDS.items():
        study = tomllib.loads((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8"))
        _times(study, 5000)  # Loads the kernels.
        labelling, statistics, figures = _times(study, COUNT)
        job = f"An empty `[statistics]` on {COUNT:,} two-band samples of {size}"
        found.append(Row(job, statistics, PEER, labelling, target=1))
        found.append(Row("The same with its figures", statistics + figures, PEER, labelling))
    return found


def _times(study: dict[str, Any], count: int) -> tuple[float, float, float]:
    """Seconds of labelling, of statistics and of their figures. A repeated run only draws the report."""
    plain = {"model": study["model"], "sample": study["sample"][0] | {"count": count}}
    times = []
    with TemporaryDirectory() as folder:
        for content in (plain, plain, plain | {"statistics": {}}, plain | {"statistics": {}}):
            start = time.perf_counter()
            run(content, folder, threads=1, quiet=True)
            times.append(time.perf_counter() - start)
    labelled, report, analysed, full_report = times
    return labelled - report, analysed - full_report, full_report - report
