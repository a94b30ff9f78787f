"""An in-line inspection tool that records magnetic flux leakage, with a row for each sensor."""

import itertools
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from inspectd.dataset import Truth
from inspectd.drivers.simulator.mfl import sensors, wall
from inspectd.drivers.simulator.mfl.fields import Probe, spread
from inspectd.drivers.simulator.mfl.welds import girth_weld, spiral_weld
from inspectd.drivers.simulator.scene import Labelled, Scene
from inspectd.frame import Chunk, Frame, Pixels

PROBE = Probe(mm_per_sample=3, mm_per_sensor=8, lift_off_mm=4, bulk=0.3)
SAMPLES = 512
OVERLAP = 128
CHUNKS_A_JOINT = 8  # 12.3 m
COUNTS_A_DEVIATION = 4


class MflScene(Scene, frozen=True, kw_only=True):
    """A run at 3 mm a sample, in chunks of 512. `simulate` writes windows of any pipe and tool instead."""

    fps: ClassVar[float] = 2  # 3 m/s

    sensors: Annotated[int, Meta(ge=32, le=512)] = 64
    """How many sensors stand round the pipe."""
    dead_sensors: Annotated[int, Meta(ge=0, le=32)] = 1
    """How many of them read 0."""
    pipe: Literal["seamless", "spiral"] = "seamless"
    """How the pipe was made."""
    defects_per_m: Annotated[float, Meta(ge=0, le=5)] = 0.15
    """The mean number of patches of metal loss in a metre."""

    def frames(self, seed: int) -> Iterator[Labelled]:
        stretches = self._stretches(np.random.default_rng(seed))
        before = None
        for number, ((pixels, truths), (following, _)) in enumerate(itertools.pairwise(stretches)):
            chunk = Chunk(
                origin=number * SAMPLES,
                before=before,
                after=following[:, :OVERLAP],
                mm_per_sample=PROBE.mm_per_sample,
            )
            yield Frame(pixels=pixels, full_scale=4095, chainage_m=chunk.chainage_m(0), chunk=chunk), truths
            before = pixels[:, -OVERLAP:]

    def examples(self, seed: int) -> Iterator[Labelled]:
        rng = np.random.default_rng(seed)
        while True:
            pixels, truths = any_window(rng)
            yield Frame(pixels=pixels, full_scale=255 if pixels.dtype == np.uint8 else 4095), truths

    def _stretches(self, rng: np.random.Generator) -> Iterator[tuple[Pixels, list[Truth]]]:
        shape = self.sensors, SAMPLES
        offsets = rng.normal(2000, 80, (self.sensors, 1))
        alive = rng.permutation(self.sensors)[:, None] >= self.dead_sensors
        ends = np.sin(np.linspace(0, np.pi, SAMPLES)) ** 0.5  # Each stretch's pattern fades into the next.
        for number in itertools.count():
            sound = wall.roughness(rng, shape, PROBE) + 2 * wall.seamless(rng, shape) * (
                self.pipe == "seamless"
            )
            signal, truths = sound.copy(), []
            if rng.random() < 0.2:
                sensors.lift_off(rng, signal, rng.normal(0, 6))
            signal *= ends
            welds = []
            if number % CHUNKS_A_JOINT == 0:
                welds.append(girth_weld(rng, shape, PROBE, SAMPLES / 4, 2.5, steps=False))
            if self.pipe == "spiral":
                welds.append(spiral_weld(rng, shape, PROBE, -number * SAMPLES, 3.3 * self.sensors, 1.5))
            for field, boxes in welds:
                signal += 40 * field
                truths += boxes
            expected = self.defects_per_m * SAMPLES * PROBE.mm_per_sample / 1000
            for _ in range(max(rng.poisson(expected), number == 1 and expected > 0)):
                field = wall.any_loss(rng, shape, PROBE, margin=48)
                signal += field * wall.reporting_limit(field, sound) * spread(rng, 3, 8)
                truths += wall.truths(field)
            counts = offsets + COUNTS_A_DEVIATION * (signal + rng.standard_normal(shape))
            yield (counts.round().clip(1, 4095) * alive).astype(np.uint16), truths


def any_window(rng: np.random.Generator) -> tuple[Pixels, list[Truth]]:
    shape = int(rng.choice((32, 48, 64, 64, 64, 96))), int(rng.choice((64, 64, 96, 128, 160, 256)))
    mm_per_sample = spread(rng, 1.5, 5)
    probe = Probe(
        mm_per_sample=mm_per_sample,
        mm_per_sensor=mm_per_sample * spread(rng, 1, 4),
        lift_off_mm=mm_per_sample * spread(rng, 0.7, 3),
        tilt=rng.normal(0, 0.2) if rng.random() < 0.82 else rng.normal(np.pi / 2, 0.2),
        bulk=rng.choice((0, rng.uniform(0, 0.7), 1), p=(0.25, 0.5, 0.25)),
    )
    sound, shallow = wall.any_wall(rng, shape, probe)
    dead = sensors.any_dead(rng, shape)
    signal, truths = sound.copy(), []
    welds = []
    if rng.random() < 0.25:
        welds.append(
            girth_weld(rng, shape, probe, rng.uniform(1, shape[1] - 1), spread(rng, 0.8, shape[1] / 14))
        )
    if rng.random() < 0.22:
        pitch = shape[0] * spread(rng, 0.7, 10) * rng.choice((-1, 1))
        welds.append(
            spiral_weld(rng, shape, probe, rng.uniform(0, pitch * np.sign(pitch)), pitch, spread(rng, 0.7, 4))
        )
    for field, boxes in welds:
        field *= np.hypot(4, 3 * sound.std()) * spread(rng, 1, 20)
        signal += field
        truths += boxes
    on_weld = abs(signal - sound)
    for _ in range(rng.poisson(shape[0] * shape[1] / 1000) if shallow else 0):
        signal += wall.any_loss(rng, shape, probe, small=True) * shallow * rng.triangular(0.1, 0.2, 1)
    for _ in range(rng.choice(5, p=(0.25, 0.3, 0.2, 0.15, 0.1))):
        field = wall.any_loss(rng, shape, probe)
        if abs(field * ~dead).max() > 0.6:
            limit = shallow or min(wall.reporting_limit(field, sound), wall.ALWAYS)
            limit = max(limit, 0.8 * on_weld[abs(field) > 0.5].max())
            peak = limit * (spread(rng, 0.95, 2.8) if rng.random() < 0.8 else spread(rng, 3, 25))
            signal += field * peak
            for _ in range(rng.poisson(2) if shallow and rng.random() < 0.5 else 0):  # Pits come in clusters.
                beside = rng.integers(-3, 4), rng.choice((-1, 1)) * rng.integers(6, 30)
                signal += np.roll(field, beside, (0, 1)) * shallow * rng.uniform(0.3, 0.8)
            truths += wall.truths(field)
    return sensors.digitised(rng, sensors.as_sensed(rng, signal), dead), truths
