"""Draws a board, and shades it as a lamp above it would."""

from collections.abc import Sequence

import cv2
import numpy as np

from inspectd.drivers.simulator.components.design import Design, Site
from inspectd.drivers.simulator.components.packages import GOLD, TIN, code
from inspectd.drivers.simulator.components.pen import COUNTS_PER_MM, SQUARE, Pen
from inspectd.frame import Pixels


def draw(design: Design, parts: Sequence[Site], px_per_mm: float) -> Pixels:
    """RGB bytes, edge to edge. Only the `parts` differ between two boards of one design."""
    rng = np.random.default_rng(design.artwork)
    size = round(design.width * px_per_mm), round(design.length * px_per_mm)
    pen = Pen(np.empty((*size, 3), np.uint8), np.zeros((*size, 2), np.uint8), np.eye(2, 3) * px_per_mm)
    pen.colours[:] = design.mask
    _copper(pen, design, rng)
    _silkscreen(pen, design, rng)
    for site in design.fitted + design.spare:
        for pad in site.package.pads:
            pen.at(site.x, site.y, site.degrees).box(pad, TIN, 0.15, metal=True)
    for part in parts:
        on_part = pen.at(part.x, part.y, part.degrees)
        for stroke in part.package.strokes:
            stroke(on_part)
    return _shaded(pen, rng)


def _copper(pen: Pen, design: Design, rng: np.random.Generator) -> None:
    """Pours and tracks show through the mask. Tracks leave pads, bend by 45 degrees, and end in vias."""
    red, green, blue = np.array(design.mask) * rng.uniform(1.08, 1.3) + 4
    copper, finish = (red, green, blue), (TIN, GOLD)[rng.integers(2)]
    for x, y, along, across in rng.random((5, 4)) * ((design.length, design.width) * 2):
        pen.box((x, y, along / 2, across / 2), copper)
    is_tented, ends = rng.random() < 0.5, []
    for site in design.fitted + design.spare:
        for x, y, _, _ in site.package.pads:
            if rng.random() < 0.6:
                outward = np.arctan2(y, 0) if abs(y) > abs(x) else np.arctan2(0, x)
                headings = outward + np.cumsum([0, *rng.choice((-1, 1), 2)]) * np.pi / 4
                runs = rng.exponential(2, (3, 1)) * np.stack([np.cos(headings), np.sin(headings)], 1)
                points, on_site = np.cumsum([(x, y), *runs], 0), pen.at(site.x, site.y, site.degrees)
                on_site.line(points, (red * 0.65, green * 0.65, blue * 0.65), 0.4)
                on_site.line(points, copper, 0.16)
                ends.append((on_site, points[-1]))
    for on_site, (x, y) in ends[::2]:
        on_site.disc(x, y, 0.55, copper if is_tented else finish, 0.03, not is_tented)
        on_site.disc(x, y, 0.25, (20, 25, 20))


def _silkscreen(pen: Pen, design: Design, rng: np.random.Generator) -> None:
    outlined, named, tall = rng.choice((0, 0.9, 1)), rng.uniform(0.2, 0.8), rng.uniform(0.55, 0.9)
    for number, site in enumerate(design.fitted + design.spare, 1):
        package, on_site = site.package, pen.at(site.x, site.y, site.degrees)
        if rng.random() < outlined:
            on_site.line(SQUARE * (package.length + 0.3, package.width + 0.3), design.silk, 0.09, closed=True)
        if rng.random() < named:
            on_site.text(f"{package.letter}{number}", package.length / 2 + 2 * tall, 0, tall, design.silk)
    pen.text(f"REV {code(rng, 6)}", design.length / 2, design.width - 0.9, 1, design.silk)


def _shaded(pen: Pen, rng: np.random.Generator) -> Pixels:
    """Slopes catch the light, tall parts cast soft shadows, and solder mirrors the lamp or the dark."""
    scale, (rows, columns) = pen.px_per_mm, pen.colours.shape[:2]

    def mottle(grain_mm: float) -> Pixels:
        cells = [round(side / scale / grain_mm) + 2 for side in (rows, columns)]
        return cv2.resize(
            rng.standard_normal(cells, np.float32), (columns, rows), interpolation=cv2.INTER_CUBIC
        )

    def soft(plane: Pixels, reach_mm: float) -> Pixels:
        side = 2 * round(reach_mm * scale / 2) + 1
        return cv2.blur(cv2.blur(plane, (side, side)), (side, side))

    height, metal = pen.relief[..., 0] / np.float32(COUNTS_PER_MM), pen.relief[..., 1] / np.float32(255)
    rounded, towards = soft(height, 0.12), rng.normal(0, 0.12, 2).tolist()
    along, across = (cv2.Sobel(rounded, -1, n, 1 - n, scale=scale / 8).clip(-1.5, 1.5) for n in (1, 0))
    shadow = (soft(height, 0.7) - height).clip(0, 1) * rng.uniform(0.4, 0.8)
    matt = (1 + towards[0] * along + towards[1] * across) * (1 + 0.025 * mottle(0.12) + 0.03 * mottle(4))
    shine = (
        rng.uniform(0.65, 1.05) + rng.uniform(0.1, 0.3) * mottle(0.25) - 0.18 * np.hypot(along, across)
    ).clip(0.2)
    light = (matt + metal * (shine - matt)) * (1 - shadow)
    return cv2.multiply(pen.colours, cv2.merge([light] * 3), dtype=cv2.CV_8U)
