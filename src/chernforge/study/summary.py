"""What the labels of a finished study add up to."""

from collections import Counter
from typing import Any

import numpy as np

from chernforge.arrays import Array, Coded
from chernforge.store.columns import take
from chernforge.store.results import Results

CLASSES = ("chern", "z2", "status", "phase")
REASONS = ("reason", "phase_reason")
MOST_REASONS = 8
WINDOW = 1 << 21


def summarize(results: Results) -> dict[str, Any]:
    """The count of each class and of the commonest reasons for a withheld label, in one streaming pass."""
    names = [name for name in (*CLASSES, *REASONS) if name in results.columns]
    counts: dict[str, Counter[Any]] = {name: Counter() for name in names}
    for start in range(0, results.count, WINDOW):
        columns = results.read_stored(names, range(results.count)[start : start + WINDOW])
        if isinstance(phase := columns.get("phase"), Coded) and "phase_reason" in columns:
            withheld = np.array([name == "undetermined" for name in phase.names])[phase.codes]
            columns["phase_reason"] = take(columns["phase_reason"], withheld)
        for name, column in columns.items():
            counts[name].update(_tally(column))
    reasons = sum((counts.pop(name) for name in REASONS if name in counts), Counter())
    del reasons[""]
    return {
        "title": results.manifest["title"],
        "model": results.manifest["model"].get("name"),
        "samples": results.count,
        "varied": results.parameters,
        "classes": {
            name: [
                {"label": label, "count": n, "share": n / results.count} for label, n in tally.most_common()
            ]
            for name, tally in counts.items()
        },
        "reasons": [{"reason": reason, "count": n} for reason, n in reasons.most_common(MOST_REASONS)],
    }


def _tally(column: Array | Coded) -> Counter[Any]:
    if isinstance(column, Coded):
        return +Counter(dict(zip(column.names, np.bincount(column.codes).tolist(), strict=False)))
    integers = column[~np.isnan(column)].astype(np.intp)
    least = int(integers.min(initial=0))
    tally: dict[int | None, int] = dict(enumerate(np.bincount(integers - least).tolist(), least))
    return +Counter({**tally, None: len(column) - len(integers)})
