"""The pictures that are kept with a finding: the enhanced image, and the cooling curves."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.thermography.cooling import Cooling
from inspectd.pipelines.thermography.measures import Curves, window

COLOURS = ((213, 60, 20), (0, 114, 178), (0, 150, 105), (190, 95, 160), (215, 150, 0))
INK, GRID, SOUND = (30, 30, 30), (228, 228, 228), (110, 110, 110)
WIDTH, HEIGHT, LEFT, RIGHT = 800, 640, 70, 625  # The legend stands to the right, and hides no curve.


def picture(prominent: Pixels, judged: Pixels, place: Box, size: Sequence[int]) -> Pixels:
    """Sound material is grey, and the scale is fixed in its deviations, so a sound plate looks flat."""
    canvas = np.zeros(size, np.uint8)
    canvas[window(place)] = (110 + 42 * np.arcsinh(prominent / 3)).clip(1, 255) * judged
    return canvas


def cooling_plot(cooling: Cooling, defects: Sequence[tuple[Box, Curves]]) -> Pixels:
    """Above, the strongest defect and sound material. Below, the difference for each of the strongest few."""
    canvas = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    (x, y, _, _), first = defects[0]
    percent = 100 / max(np.ptp(first.sound), 1e-30)
    base = "cold plate" if len(cooling.cold) else "last frame"
    _panel(
        canvas,
        (40, 290),
        f"Rise over the {base} (% of sound material's fall)",
        cooling.ages,
        [
            ("sound material", SOUND, first.sound * percent),
            (f"defect at {x}, {y}", COLOURS[0], first.defect * percent),
        ],
    )
    lines = [
        (f"at {x}, {y}", colour, 100 * pair.contrast)
        for ((x, y, _, _), pair), colour in zip(defects, COLOURS, strict=False)
    ]
    _panel(canvas, (365, 585), "Defect minus sound material (same unit)", cooling.ages, lines)
    _write(
        canvas, f"Time since the flash ({'s' if cooling.timed else 'frames'})", (LEFT + RIGHT) // 2, 630, 0.5
    )
    return canvas


def _panel(
    canvas: Pixels,
    rows: tuple[int, int],
    title: str,
    ages: Pixels,
    lines: Sequence[tuple[str, tuple[int, int, int], Pixels]],
) -> None:
    top, bottom = rows
    values = np.concatenate([[0], *(line for _, _, line in lines)])
    xs, ys = _ticks(0, ages[-1]), _ticks(values.min(), values.max())

    def place(x: Pixels | float, y: Pixels | float) -> Pixels:
        across, up = np.interp(x, xs[[0, -1]], (LEFT, RIGHT)), np.interp(y, ys[[0, -1]], (bottom, top))
        return np.rint(np.stack([across, up], -1)).astype(np.int32)

    for tick in xs:
        column = int(place(tick, 0)[0])
        cv2.line(canvas, (column, top), (column, bottom), GRID)
        _write(canvas, f"{tick:g}", column, bottom + 20, 0.5)
    for tick in ys:
        row = int(place(0, tick)[1])
        cv2.line(canvas, (LEFT, row), (RIGHT, row), GRID if tick else SOUND)
        _write(canvas, f"{tick:g}", LEFT - 8, row + 5, 1)
    cv2.rectangle(canvas, (LEFT, top), (RIGHT, bottom), INK)
    _write(canvas, title, LEFT, top - 12, 0)
    for n, (name, colour, line) in enumerate(lines):
        cv2.polylines(canvas, [place(ages, line)], False, colour, 2, cv2.LINE_AA)
        cv2.line(canvas, (RIGHT + 10, row := top + 12 + 22 * n), (RIGHT + 26, row), colour, 3)
        _write(canvas, name, RIGHT + 33, row + 5, 0)


def _ticks(low: float, high: float) -> Pixels:
    """Round numbers that span the range."""
    rough = max(high - low, 1e-9) / 7
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * n for n in (1, 2, 5, 10) if decade * n >= rough * 0.999)
    first = math.floor(low / step)
    return np.arange(first, max(math.ceil(high / step), first + 1) + 1) * step


def _write(canvas: Pixels, text: str, x: int, y: int, anchor: float) -> None:
    """`anchor` is the share of the text that lies left of x."""
    width = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)[0][0]
    cv2.putText(
        canvas, text, (x - round(anchor * width), y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, INK, 1, cv2.LINE_AA
    )
