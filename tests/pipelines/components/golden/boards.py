"""A drawn board on which a test can change any part, and a reference for it."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from inspectd.events import Finding
from inspectd.pipelines.components import ComponentsSettings
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.teaching import taught

BELT, GREEN, TIN, WHITE = (90, 90, 95), (25, 105, 60), (170, 170, 165), (215, 215, 210)
BLACK, TAN = (35, 35, 38), (165, 125, 75)
WIDTH, HEIGHT = 560, 420
HOLE = (75, 75)


@dataclass(frozen=True)
class Fitted:
    label: str
    x: int
    y: int
    width: int = 28
    height: int = 14
    colour: tuple = BLACK
    text: str = ""
    turn: float = 0

    @property
    def box(self):
        return self.x - self.width // 2, self.y - self.height // 2, self.width, self.height


PARTS = {
    "ic_1": Fitted("ic", 150, 290, 96, 70, text="A7 x"),
    **{f"capacitor_{n + 1}": Fitted("capacitor", 140 + 55 * n, 100, colour=TAN) for n in range(6)},
    **{f"resistor_{n + 1}": Fitted("resistor", 140 + 55 * n, 160) for n in range(6)},
    "resistor_7": Fitted("resistor", 300, 250, 12, 6),
    "resistor_8": Fitted("resistor", 400, 290, 48, 24, text="47"),
}


def drawn(changes=None, design=0, belt=BELT):
    """`changes` gives a part's new fields, None to leave it off, or a further part. Its pads stay."""
    rng = np.random.default_rng(design)
    image = np.full((HEIGHT, WIDTH, 3), belt, np.uint8)
    image[50:-50, 50:-50] = GREEN
    for x, y in rng.integers((60, 70), (WIDTH - 90, HEIGHT - 60), (70, 2)).tolist():
        cv2.line(image, (x, y), (x + 30, y), (35, 125, 72), 2)
        if all(abs(x - p.x) > p.width / 2 + 28 or abs(y - p.y) > p.height / 2 + 16 for p in PARTS.values()):
            cv2.putText(image, f"{'RCU'[x % 3]}{y % 97}", (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.4, WHITE)
    cv2.circle(image, HOLE, 11, belt, cv2.FILLED)
    parts = (
        PARTS if design == 0 else {n: replace(p, x=WIDTH - p.x + 20, y=p.y + 25) for n, p in PARTS.items()}
    )
    for x, y, width, height in (part.box for part in parts.values()):
        for left in (x - 2, x + width - width // 5):
            image[y : y + height, left : left + width // 5 + 2] = TIN
    for name, change in ({name: {} for name in parts} | (changes or {})).items():
        if change is not None:
            _fit(image, change if isinstance(change, Fitted) else replace(parts[name], **change))
    return cv2.GaussianBlur(image, (0, 0), 0.7)


def _fit(image, part):
    body = np.full((part.height, part.width, 3), part.colour, np.uint8)
    end = max(part.width // 8, 2)
    body[:, :end] = body[:, -end:] = WHITE
    cv2.putText(body, part.text, (end + 3, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.55, WHITE)
    matrix = cv2.getRotationMatrix2D(((part.width - 1) / 2, (part.height - 1) / 2), part.turn, 1)
    matrix[:, 2] += part.box[:2]
    cv2.warpAffine(body, matrix, (WIDTH, HEIGHT), image, borderMode=cv2.BORDER_TRANSPARENT)


def listed(parts=PARTS):
    return [Finding(label=part.label, score=1, box=part.box, fails=False) for part in parts.values()]


@cache
def namer():
    return ComponentsSettings().namer()


@cache
def reference():
    return taught({"good": drawn()}, listed())


def board(parts=None, photos=None, **settings):
    """`parts` gives the new fields of parts of the reference, or None to take one off its list."""
    own = dict(reference().parts)
    for name, change in (parts or {}).items():
        own[name] = change and type(own[name])(**{"box": own[name].box, "label": own[name].label, **change})
    edited = replace(reference(), parts={name: part for name, part in own.items() if part})
    return Board(
        replace(edited, photos=photos or edited.photos), ComponentsSettings(**settings).tolerances, namer()
    )
