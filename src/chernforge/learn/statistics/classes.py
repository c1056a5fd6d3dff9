"""Class labels: a Chern number, a Z2 index or the name of a phase."""

from collections.abc import Iterable

import numpy as np

from chernforge.arrays import Array, Coded

Label = int | str

TRIVIAL: tuple[Label, ...] = (0, "none")
NOT_CLASSES = ("undetermined", "skipped")


def members(labels: Array | Coded) -> dict[Label, Array]:
    """The positions of the samples of each class. NaN, `undetermined` and `skipped` belong to none."""
    if isinstance(labels, Coded):
        masks = {name: labels.codes == code for code, name in enumerate(labels.names)}
    else:
        labels = np.asarray(labels)
        present = np.unique(labels[np.isfinite(labels)] if labels.dtype.kind == "f" else labels).tolist()
        masks = {value if isinstance(value, str) else round(value): labels == value for value in present}
    return {
        label: np.flatnonzero(mask)
        for label, mask in masks.items()
        if mask.any() and label not in NOT_CLASSES
    }


def is_class(labels: Array | Coded, label: Label) -> Array:
    """Whether each sample belongs to the class `label`."""
    return (np.array(labels.names)[labels.codes] if isinstance(labels, Coded) else labels) == label


def in_order(labels: Iterable[Label]) -> list[Label]:
    """The trivial class first, then 1, -1, 2, -2 and so on, or the names alphabetically."""
    return sorted(
        labels,
        key=lambda label: (label not in TRIVIAL, label if isinstance(label, str) else (abs(label), -label)),
    )
