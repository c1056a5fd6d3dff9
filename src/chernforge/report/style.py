"""The look that every plot shares."""

from typing import Any

INK, MUTED, ACCENT, WARM = "#1f2933", "#8793a1", "#2563a8", "#d9622b"
CYCLE = (ACCENT, WARM, "#1b9475", "#8a56ac", "#d9a514", "#56a9d9", "#c2477f", "#6b7a2f")

STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler('color', {list(CYCLE)})",
    "axes.formatter.use_mathtext": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.6,
}

_POSITIVE = (WARM, "#d9a514", "#a8324a", "#e58fb1", "#7a4a1e")
_NEGATIVE = (ACCENT, "#1b9475", "#8a56ac", "#56a9d9", "#173a5e")
_NAMED = {
    "fci": "#1b9475",
    "cdw": "#8a56ac",
    "moore_read": "#d9a514",
    "read_rezayi": "#c2477f",
    "none": "#b4bec9",
    "skipped": "#e1e6eb",
    "undetermined": INK,
}


def class_colour(label: int | str | None) -> str:
    """The colour of a Chern or Z2 number, or of a phase; None is a sample without an integer."""
    if label is None or isinstance(label, str):
        return _NAMED.get(label or "undetermined", "#d9a514")
    colours = _POSITIVE if label > 0 else _NEGATIVE
    return colours[(abs(int(label)) - 1) % len(colours)] if label else _NAMED["none"]


def class_name(label: int | str | None, column: str = "chern") -> str:
    """A class in words, such as "C = +1", for the result `column`."""
    if label is None or isinstance(label, str):
        return label or "no integer"
    if column == "z2":
        return f"Z2 = {int(label)}"
    return f"C = {int(label):+}" if label else "C = 0"
