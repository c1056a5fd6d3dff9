"""What a section of the report is made of. Every string is plain text, and is escaped on the page."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from chernforge.report.style import STYLE

HALF_ROW, WHOLE_ROW = 5.2, 10.6
"""The widths of pictures, in inches."""


@dataclass(frozen=True)
class Picture:
    source: str
    """The image as a data URL."""
    caption: str
    wide: bool = False


@dataclass(frozen=True)
class Rows:
    """A table. Floats are shown to four digits, and None and NaN as a dash."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    wide: bool = True


@dataclass(frozen=True)
class Listing:
    """Text in fixed-width type, such as a decision tree or a model file."""

    text: str
    caption: str = ""
    folded: bool = False


@dataclass(frozen=True)
class Widget:
    """Markup that goes on the page as it is. It must load nothing, and escape any text of a user's."""

    html: str
    caption: str = ""


Part = str | Picture | Rows | Listing | Widget


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
    """A string is a paragraph. Pictures that are not wide stand two in a row."""
    answer: Sequence[str] = ()
    """Sentences for the answer at the top of the page, which the command prints too."""


def figure(
    plot: Callable[..., object],
    /,
    *arguments: Any,
    caption: str,
    size: tuple[float, float] = (HALF_ROW, 3.7),
    panels: tuple[int, int] = (1, 1),
    projection: str | None = None,
    **keywords: Any,
) -> Picture:
    """What `plot(axis, *arguments, **keywords)` draws; with several `panels` it gets an array of axes.

    `size` is in inches, and a width over 7 takes the whole row. Dollar signs are not
    mathematics here: write symbols in Unicode.
    """
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    image = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        canvas = Figure(figsize=size, dpi=150, layout="constrained")
        plot(canvas.subplots(*panels, subplot_kw={"projection": projection}), *arguments, **keywords)
        # `savefig` would draw twice.
        FigureCanvasAgg(canvas).print_png(
            image, metadata={"Software": None}, pil_kwargs={"compress_level": 3}
        )
    return Picture(
        f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}", caption, size[0] > 7
    )
