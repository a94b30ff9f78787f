"""The packages of parts, at their real dimensions in millimetres. Each lies along x about its centre."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from inspectd.drivers.simulator.components.pen import CIRCLE, Colour, Pen, Rectangle

Stroke = Callable[[Pen], None]

TIN: Colour = (200, 200, 200)
GOLD: Colour = (215, 175, 90)
WHITE: Colour = (225, 225, 218)
BLACK: Colour = (30, 30, 33)
CHIPS = ((1.0, 0.5), (1.6, 0.8), (2.0, 1.25), (3.2, 1.6))
"""0402, 0603, 0805 and 1206."""
PITCH = 2.54


@dataclass(eq=False)
class Package:
    label: str
    letter: str
    """What its name on the silkscreen starts with."""
    length: float
    width: float
    """Both take in its leads and their solder."""
    pads: Sequence[Rectangle] = ()
    strokes: list[Stroke] = field(default_factory=list)

    def box(self, place: Rectangle, colour: Colour, height: float, metal: bool = False) -> None:
        self.strokes.append(partial(Pen.box, place=place, colour=colour, height=height, metal=metal))

    def disc(
        self, x: float, y: float, across: float, colour: Colour, height: float, metal: bool = False
    ) -> None:
        self.strokes.append(lambda pen: pen.disc(x, y, across, colour, height, metal))

    def text(self, words: str, y: float, tall: float, colour: Colour) -> None:
        self.strokes.append(lambda pen: pen.text(words, 0, y, tall, colour))


def tint(rng: np.random.Generator, *colours: Colour) -> Colour:
    """One of the colours, as another maker would mix it."""
    red, green, blue = (colours[rng.integers(len(colours))] * rng.normal(rng.normal(1, 0.1), 0.025, 3)).clip(
        0, 250
    )
    return red, green, blue


def code(rng: np.random.Generator, count: int, letters: str = "0123456789ACDEHKLMNPSTX") -> str:
    return "".join(rng.choice(list(letters), count))


def two_ended(
    label: str, letter: str, length: float, width: float, tab: float, rng: np.random.Generator
) -> Package:
    toe = rng.uniform(0.15, 0.3) + 0.06 * length
    pads = [(side * (length / 2 - toe / 4), 0, 2.5 * toe, tab * width * 1.08) for side in (-1, 1)]
    return Package(label, letter, length + 2 * toe, width * 1.1 + 0.05, pads)


def chip(label: str, letter: str, colours: Sequence[Colour], rng: np.random.Generator) -> Package:
    length, width = CHIPS[rng.choice(len(CHIPS), p=(0.3, 0.35, 0.23, 0.12))]
    package = two_ended(label, letter, length, width, 1, rng)
    height, body = 0.4 if label == "resistor" else 0.8 * width, length * rng.uniform(0.56, 0.72)
    package.box((0, 0, length, width), TIN, height, metal=True)
    package.box((0, 0, body, width), tint(rng, *colours), height)
    if label == "resistor" and length > 1 and rng.random() < 0.8:
        package.text(code(rng, 3, "0001122347"), 0, body * 0.33, tint(rng, WHITE))
    if label == "led":
        package.box((0, 0, width * 0.25, width * 0.25), (120, 100, 70), height)
        package.box((body / 2, 0, 0.12, width * 0.7), (40, 140, 90), height)
    return package


def moulded(label: str, letter: str, colours: Sequence[Colour], rng: np.random.Generator) -> Package:
    """A tantalum capacitor or a diode, with a band at one end."""
    cases = ((1.7, 1.25), (2.7, 1.6), (4.3, 2.6)) if label == "diode" else ((3.5, 2.8), (6, 3.2), (7.3, 4.3))
    length, width = cases[rng.integers(3)]
    package = two_ended(label, letter, length + 0.4, width, 0.6, rng)
    colour = tint(rng, *colours)
    ink = tint(rng, (175, 95, 35) if colour[0] > 120 else (150, 150, 150))
    package.box((0, 0, length, width), colour, width * 0.6)
    package.box(
        (length * 0.4, 0, length * (0.05 if label == "diode" else 0.14), width * 0.92), ink, width * 0.6
    )
    package.text(code(rng, 3), 0, length * 0.18, ink)
    return package


def can(rng: np.random.Generator) -> Package:
    """An aluminium electrolytic capacitor: on a plastic base, or through-hole in a sleeve."""
    across, top = rng.choice((4, 5, 6.3, 8)), tint(rng, (190, 190, 195))
    pads = [(side * across * 0.4, 0, across * 0.5, 1.2) for side in (-1, 1)]
    if rng.random() < 0.35:
        package = Package("electrolytic_capacitor", "C", across, across)
        package.disc(0, 0, across, tint(rng, BLACK, BLACK, (25, 45, 110), (30, 75, 55)), 6)
        package.box((across * 0.41, 0, across * 0.14, across * 0.3), (170, 170, 170), 6)
        package.disc(0, 0, across * 0.68, top, 5.8)
        for vent in ((0, 0, across * 0.6, 0.1), (0, 0, 0.1, across * 0.6)):
            package.box(vent, (110, 110, 110), 5.6)
        return package
    package = Package("electrolytic_capacitor", "C", across * 1.3, across * 1.08, pads)
    band = tint(rng, BLACK, BLACK, (40, 60, 160), (170, 40, 50))
    package.box((0, 0, across * 1.05, across * 1.05), BLACK, 1.5)
    package.disc(0, 0, across, top, 5.5)
    package.strokes.append(lambda pen: pen.shape(CIRCLE[CIRCLE[:, 0] > 0.5] * across * 0.47, band, 5.5))
    for row in (-1, 0, 1):
        package.text(code(rng, 3), row * across * 0.23, across * 0.16, band)
    return package


def axial(rng: np.random.Generator) -> Package:
    """A through-hole resistor with its colour code."""
    package = Package("resistor", "R", 10.4, 2.4, [(side * 4.5, 0, 1.4, 1.4) for side in (-1, 1)])
    package.box((0, 0, 9, 0.5), TIN, 1, metal=True)
    package.box((0, 0, 6.2, 2.2), tint(rng, (205, 175, 125), (80, 140, 190)), 2.2)
    for x in (-2.1, -1, 0.1, 2.1):
        package.box(
            (x, 0, 0.5, 2.2), tint(rng, BLACK, GOLD, (110, 60, 35), (185, 40, 35), (220, 115, 35)), 2.2
        )
    return package


def leaded(
    label: str, letter: str, body: tuple[float, float], leads: Sequence[Rectangle], rng: np.random.Generator
) -> Package:
    """A black body, and leads that each end on a pad."""
    pads = [(x, y, along + 0.12, across + 0.12) for x, y, along, across in leads]
    reach = [(2 * abs(x) + along, 2 * abs(y) + across) for x, y, along, across in pads]
    length, width = np.max([body, *reach], 0)
    package, height = Package(label, letter, length, width, pads), min(0.8 + min(body) / 8, 2)
    for lead in leads:
        package.box(lead, TIN, 0.4, metal=True)
    grey, ink = rng.uniform(28, 70), rng.uniform(15, 100)
    package.box((0, 0, *body), tint(rng, (grey, grey, grey)), height)
    if label == "ic":
        package.disc(-body[0] * 0.38, body[1] * 0.3, min(body) / 9, (grey * 0.7,) * 3, height - 0.1)
    rows = (0,) if min(body) < 3 else (-1, 0, 1)
    tall = min(min(body) / (len(rows) + 2), 1.2) * rng.uniform(0.6, 1)
    for row in rows:
        package.text(code(rng, min(int(body[0] * 0.75 / tall), 9)), row * tall * 1.5, tall, (grey + ink,) * 3)
    return package


def row(count: int, pitch: float) -> list[float]:
    return [(n - (count - 1) / 2) * pitch for n in range(count)]


def ic(rng: np.random.Generator) -> Package:
    """Small outline, quad flat, leadless or ball grid."""
    if rng.random() < 0.55:
        pitch, width, most = ((1.27, 3.9, 8), (0.65, 4.4, 14), (0.95, 1.6, 3), (PITCH, 6.4, 8))[
            rng.choice(4, p=(0.4, 0.3, 0.2, 0.1))
        ]
        count, toe = int(rng.integers(min(4, most), most + 1)), min(width * 0.4, 1.1)
        leads = [
            (x, side * (width + toe) / 2, pitch * 0.36, toe) for x in row(count, pitch) for side in (-1, 1)
        ]
        return leaded("ic", "U", (count * pitch, width), leads, rng)
    side, pitch, toe = (
        rng.choice((3, 4, 5, 7, 10, 14)),
        rng.choice((0.5, 0.65, 0.8)),
        rng.choice((0, 0.3, 1, 1)),
    )
    edges = [(n, sign * (side + toe) / 2) for n in row(int((side - 1) / pitch), pitch) for sign in (-1, 1)]
    leads = [(x, y, pitch * 0.36, toe) for x, y in edges] + [(y, x, toe, pitch * 0.36) for x, y in edges]
    return leaded("ic", "U", (side, side), leads if toe else [], rng)


def transistor(rng: np.random.Generator) -> Package:
    """SOT-23, its smaller sibling, or a DPAK."""
    if rng.random() < 0.15:
        return leaded(
            "transistor",
            "Q",
            (6.5, 6),
            [(-2.3, 4.3, 0.8, 2.6), (2.3, 4.3, 0.8, 2.6), (0, -4.2, 5.3, 2.6)],
            rng,
        )
    scale = rng.choice((0.7, 1, 1))
    leads = [(x * scale, y * scale, 0.5 * scale, 0.8 * scale) for x, y in ((-0.95, 1), (0.95, 1), (0, -1))]
    return leaded("transistor", "Q", (2.9 * scale, 1.3 * scale), leads, rng)


def header(rng: np.random.Generator) -> Package:
    columns, rows, is_socket = int(rng.integers(3, 9)), int(rng.integers(1, 3)), rng.random() < 0.5
    pins = [(x, y) for x in row(columns, PITCH) for y in row(rows, PITCH)]
    package = Package("connector", "J", columns * PITCH, rows * PITCH, [(x, y, 1.5, 1.5) for x, y in pins])
    package.box((0, 0, package.length, package.width), tint(rng, BLACK, BLACK, BLACK, WHITE), 3)
    for x, y in pins:
        package.box((x, y, 1.5, 1.5), (45, 45, 45), 2.6)
        package.box(
            (x, y, 0.75, 0.75), (8, 8, 8) if is_socket else GOLD, 1 if is_socket else 4, not is_socket
        )
    return package


def crystal(rng: np.random.Generator) -> Package:
    package, steel = two_ended("clock", "Y", 11.4, 4.4, 0.4, rng), tint(rng, (175, 175, 170))
    package.box((0, 0, 11.4, 4.7), BLACK, 0.6)
    for width, height in ((4.4, 1), (3.5, 3.5)):
        outline = CIRCLE * width / 2 + np.sign(CIRCLE[:, :1]) * (3.3, 0)
        package.strokes.append(partial(Pen.shape, points=outline, colour=steel, height=height))
    package.text(f"{rng.choice((8, 12, 16, 25))}.000", 0, 1.3, (85, 85, 85))
    return package


def button(rng: np.random.Generator) -> Package:
    corners = [(x, y) for x in (-1, 1) for y in (-1, 1)]
    package = Package("button", "SW", 8.4, 6.2, [(3.4 * x, 2.2 * y, 1.6, 1) for x, y in corners])
    package.box((0, 0, 6, 6), tint(rng, (175, 175, 170)), 3)
    for x, y in corners:
        package.disc(2.2 * x, 2.2 * y, 0.9, BLACK, 3.3)
    package.disc(0, 0, 3.4, tint(rng, BLACK, BLACK, (170, 40, 35)), 4.5)
    return package


CERAMICS: Sequence[Colour] = ((165, 125, 85), (140, 105, 80), (185, 160, 125), (150, 135, 125))
KINDS: dict[Callable[[np.random.Generator], Package], float] = {
    partial(chip, "resistor", "R", (BLACK, BLACK, (45, 45, 50), (35, 55, 105))): 24,
    partial(chip, "capacitor", "C", CERAMICS): 24,
    partial(chip, "led", "LD", (WHITE, (225, 215, 160))): 2,
    partial(
        moulded, "electrolytic_capacitor", "C", ((225, 170, 65), (230, 150, 60), (215, 180, 90), BLACK)
    ): 2.5,
    partial(moulded, "diode", "D", (BLACK, (50, 50, 52))): 2.5,
    axial: 0.7,
    can: 2.5,
    ic: 9,
    transistor: 5,
    header: 2,
    crystal: 0.7,
    button: 0.7,
}
"""Each with how often a board uses it."""


def any_package(rng: np.random.Generator) -> Package:
    chances = np.array(list(KINDS.values()))
    return list(KINDS)[rng.choice(len(KINDS), p=chances / chances.sum())](rng)
