"""A colour camera above assembled circuit boards."""

import itertools
from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from inspectd.dataset import Truth
from inspectd.drivers.simulator.components.board import draw
from inspectd.drivers.simulator.components.camera import Camera
from inspectd.drivers.simulator.components.design import FAULTS, lay_out, misassembled
from inspectd.drivers.simulator.components.packages import tint
from inspectd.drivers.simulator.scene import Labelled, Scene

BOARD_MM = (56, 40)
FIRST_FAULT = 3
"""The boards before this one are good, and it is not, so that a demonstration soon shows a fault."""


class ComponentsScene(Scene, frozen=True, kw_only=True):
    """Boards of one design, each in a fresh pose and light. `simulate` draws a new design for each frame."""

    fps: ClassVar[float] = 1

    width: Annotated[int, Meta(ge=320, le=4096)] = 1296
    """The frame's width in pixels."""
    height: Annotated[int, Meta(ge=320, le=4096)] = 972
    """The frame's height in pixels."""
    design: Annotated[int, Meta(ge=0)] = 0
    """Which design the line builds. The seed changes only the poses, the light and the faults."""
    faulty_share: Annotated[float, Meta(ge=0, le=1)] = 0.15
    """The share of boards with one part missing, shifted, wrong, rotated or extra, in turn."""
    turn_degrees: Annotated[float, Meta(ge=0, le=180)] = 8
    """How far a board may be turned, either way."""

    def frames(self, seed: int) -> Iterator[Labelled]:
        """The truths are the faults."""
        design = lay_out(np.random.default_rng(self.design), *BOARD_MM)
        angles = np.radians(np.linspace(0, self.turn_degrees))
        swept = (
            abs(np.array([[np.cos(angles), np.sin(angles)], [np.sin(angles), np.cos(angles)]])).T @ BOARD_MM
        ).max(0)
        scale = 0.92 * min(self.width / swept[0], self.height / swept[1])
        camera = Camera(width=self.width, height=self.height, belt=(70, 72, 76), blur_px=0.6, noise=2)
        good, faults = draw(design, design.fitted, scale), itertools.cycle(FAULTS)
        rng = np.random.default_rng(seed)
        for number in itertools.count():
            shift = rng.uniform(-0.03, 0.03, 2) * (self.width, self.height)
            pose = camera.pose(good, rng.uniform(-1, 1) * self.turn_degrees, shift)
            board, truths = good, []
            chance = (
                self.faulty_share if number > FIRST_FAULT else number == FIRST_FAULT and self.faulty_share > 0
            )
            if self.faulty_share == 1 or rng.random() < chance:
                parts, site = misassembled(design, fault := next(faults), rng)
                board = draw(design, parts, scale)
                truths = [Truth(fault, box)] if (box := camera.box(site, scale, pose)) else []
            yield camera.photograph(board, pose, rng), truths

    def examples(self, seed: int) -> Iterator[Labelled]:
        """The truths are the parts, and the empty footprints as `pads`."""
        rng = np.random.default_rng(seed)
        while True:
            scale = float(
                np.exp(rng.uniform(np.log(10), np.log(28))) * max(min(self.width, self.height) / 1500, 1)
            )
            length, width = np.array([self.width, self.height]) / scale * rng.uniform(0.75, 1.05, 2)
            design = lay_out(rng, length, width)
            board = draw(design, design.fitted, scale)
            camera = Camera(
                width=self.width,
                height=self.height,
                belt=tint(rng, (25, 25, 25), (70, 72, 76), (150, 150, 145), (230, 230, 230), (60, 110, 150)),
                blur_px=rng.uniform(0.4, 1.1),
                noise=rng.uniform(0.5, 4),
            )
            pose = camera.pose(board, rng.normal(0, 1.5), rng.normal(0, 10, 2))
            sites = [(site.package.label, site) for site in design.fitted] + [
                ("pads", site) for site in design.spare
            ]
            truths = [Truth(label, box) for label, site in sites if (box := camera.box(site, scale, pose))]
            yield camera.photograph(board, pose, rng), truths
