"""The pictures that `inspectd evaluate --plots` draws. Only `save` needs matplotlib."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inspectd.frame import Pixels
from inspectd.pipelines.curves import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plot = Callable[["Axes"], None]
Point = tuple[float, float]
"""A recall and a precision."""

COLOURS = ("#1f5fbf", "#8a8f98", "#d9730d")
MOST_NUMBERED = 20
"""The cells of a larger confusion matrix are too small for their counts."""


def confusion_matrix(counts: Pixels, labels: Sequence[str]) -> Plot:
    """Rows are true labels, and columns answers. A cell's shade is its share of its row."""

    def draw(axes: Axes) -> None:
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        names = [label.replace("_", " ") for label in labels]
        axes.set_xticks(range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="answer", ylabel="true label")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for row, column in np.argwhere(counts) if len(names) <= MOST_NUMBERED else ():
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)

    return draw


def precision_recall(curves: Mapping[str, Curve], points: Mapping[str, Point]) -> Plot:
    """A curve for each model, and marked points, which take the colour of the curve of their name."""

    def draw(axes: Axes) -> None:
        colours = dict(zip(curves, COLOURS * len(curves), strict=False))
        for name, curve in reversed(list(curves.items())):  # The first lies on top.
            recall, precision = np.r_[0, curve.recall], np.r_[curve.precision[:1], curve.precision]
            label = f"{name}, AP {curve.average_precision:.2f}"
            axes.step(recall[: len(precision)], precision, where="pre", color=colours[name], label=label)
        axes.plot([], [], "o", color="black", label="at the model's threshold")
        for name, point in points.items():
            marker, label = ("o", "") if name in curves else ("D", name)
            axes.plot(*point, marker, color=colours.get(name, COLOURS[-1]), label=label, clip_on=False)
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02))
        axes.grid(color="#e6e8eb")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower left", fontsize="small")

    return draw


def save(plot: Plot, title: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    # Names stay text, even with a dollar sign in them.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((6.4, 5.2), layout="constrained")
        plot(axes := figure.add_subplot())
        axes.set_title(title, fontsize="medium", loc="left", wrap=True)
        figure.savefig(path, dpi=150)
