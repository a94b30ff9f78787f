"""Families of plates and rigs: one to measure figures on, and far wider ones to learn from."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.random import Generator

from inspectd.drivers.simulator.thermography import patterns
from inspectd.drivers.simulator.thermography.conduction import Insert, Plate, faces
from inspectd.drivers.simulator.thermography.patterns import Size, clouds
from inspectd.drivers.simulator.thermography.rig import Clutter, Rig
from inspectd.frame import Pixels


def cfrp(rng: Generator, inserts: int, size: Size = (240, 320)) -> tuple[Plate, Rig]:
    """Woven carbon fibre at 0.5 mm a pixel, with Teflon 4 to 12 mm wide and 0.3 to 1.1 mm deep."""
    thickness = rng.uniform(2.5, 4)
    depths = [depth for depth in faces(thickness) if 0.3 <= depth <= 1.1]
    masks = _apart(rng, size, (rng.uniform(8, 24, 2) for _ in range(inserts)), inset=0.8)
    cloth = patterns.weave(rng, size, rng.uniform(5, 10))
    plate = Plate(
        absorbed=1 + 0.01 * cloth,
        inserts=[
            Insert(mask=mask, depth_mm=rng.choice(depths), resistance_mm=rng.uniform(0.25, 0.6))
            for mask in masks
        ],
        thickness_mm=thickness,
        diffusivity_mm2_s=rng.uniform(0.38, 0.5),
        lateral_mm2_s=(rng.uniform(1, 2), rng.uniform(1, 2)),
    )
    return plate, Rig(
        rise_k=rng.uniform(2, 3),
        gain=patterns.lamps(rng, size, rng.uniform(0.2, 0.45)) * (1 + 0.005 * clouds(rng, size, 1)),
        clutter=[Clutter(pattern=0.015 * cloth, peak_s=0.1, width=1.5)],
        offset_k=0.1 * clouds(rng, size, 1) + 0.05 * clouds(rng, size, 1, size[0]),
    )


def varied(rng: Generator, inserts: int, spread_px: float | None = None) -> tuple[Plate, Rig]:
    """Any material from plastic to aluminium. What matters is how lengths compare with the heat's reach."""
    between = functools.partial(_between, rng)
    size = (int(between(64, 150)), int(between(64, 150)))
    frames = int(between(16, 90) if rng.random() < 0.9 else between(90, 500))
    diffusivity, reach_mm = between(0.1, 60), between(0.5, 4)
    seconds, thickness = reach_mm**2 / diffusivity, reach_mm * between(0.7, 6)
    spread_px = spread_px or (between(1, 8) if rng.random() < 0.75 else between(8, 45))
    lateral = diffusivity * between(1, 6)

    smallest = max(3.5, 0.6 * spread_px)
    largest = min(max(rng.choice([14, 24, 36, 90]), 2.5 * smallest), 0.7 * min(size))
    sides = (between(smallest, largest) * _proportions(rng) for _ in range(inserts))
    flaws = []
    for mask in _apart(rng, size, sides, inset=0.1 if rng.random() < 0.3 else 0.7):
        depth, cold = min(reach_mm * rng.uniform(0.1, 1.35), thickness * rng.uniform(0.5, 0.85)), rng.random()
        resistance = 0 if cold < 0.15 else depth * (between(0.12, 4) if rng.random() < 0.75 else 1e3)
        capacity = depth * between(0.2, 3) * (cold < 0.2)
        flaws.append(Insert(mask=mask, depth_mm=depth, resistance_mm=resistance, capacity_mm=capacity))

    cloth = patterns.weave(rng, size, between(3, 20))
    absorbed = 1 + between(0.003, 0.04, 0.6) * cloth
    gain = patterns.lamps(rng, size, rng.uniform(0, 0.65), between(0.1, 0.4))
    gain *= 1 + between(0.002, 0.03, 0.7) * clouds(rng, size, between(1, 5))
    for stained in (absorbed, gain):
        for mask in _apart(rng, size, (between(2, 24) * _proportions(rng) for _ in range(rng.poisson(0.4)))):
            stained *= 1 + rng.uniform(-0.4, 0.25) * mask
    clutter = [
        (between(0.003, 0.05, 0.6) * cloth, between(0.01, 0.5), between(1, 4)),
        (between(0.002, 0.015, 0.5) * clouds(rng, size, between(1.5, 6)), between(0.02, 1), between(1, 3)),
        (between(0.01, 0.1, 0.2) * clouds(rng, size, between(2, 12)), between(0.002, 0.01), 1),  # Paint.
        (between(0.003, 0.04, 0.6) * clouds(rng, size, between(40, 150)), between(0.2, 2), 1.5),  # Taper.
        (between(0.05, 0.8, 0.25) * patterns.spot(rng, size, (0.04, 0.4)), between(0.002, 0.01), 1),  # Glare.
    ]
    if rng.random() < 0.15:  # The two halves of a sensor have their own amplifiers.
        half = np.indices(size)[axis := rng.integers(2)] > size[axis] * rng.uniform(0.3, 0.7)
        clutter.append((half * np.float32(rng.normal(0, 0.03)), between(0.05, 2), 1))
    if rng.random() < 0.25:
        beyond = _beyond_the_plate(rng, size)
        gain *= 1 - beyond * (rng.uniform(0.9, 1) if rng.random() < 0.65 else rng.uniform(0, 0.9))
        clutter.append((beyond * rng.uniform(-0.5, 0.5), between(0.1, 2), 1.5))
    leak = between(0.03, 2, 0.4) * (1 if rng.random() < 0.8 else -0.15) / seconds

    plate = Plate(
        absorbed=absorbed,
        inserts=flaws,
        mm_per_px=(2 * lateral * seconds) ** 0.5 / spread_px,
        thickness_mm=thickness,
        diffusivity_mm2_s=diffusivity,
        lateral_mm2_s=(lateral * between(0.5, 2), lateral * between(0.5, 2)),
        convection_mm_s=between(0.003, 0.2) * reach_mm / seconds,
        leak_per_s=leak * patterns.rim(rng, size, between(1, 8)) if leak else None,
    )
    last_k, noise = between(0.6, 5), between(0.015, 0.15, 0.88)
    return plate, Rig(
        fps=frames / seconds,
        cold_frames=int(between(1, 10, 0.55)),
        hot_frames=frames,
        delay_frames=rng.uniform(0.3, 1.3) + between(1, 1 + frames / 6, 0.25),
        pulse_s=seconds * (between(0.01, 0.2, 0.15) or 1e-3),
        rise_k=last_k * seconds**0.5,
        gain=gain,
        clutter=[Clutter(pattern=p, peak_s=peak * seconds, width=width) for p, peak, width in clutter],
        blur_px=between(0.3, 1.3),
        noise_k=noise,
        noise_blur_px=between(0.4, 1.1, 0.3),
        stripes_k=noise * between(0.1, 0.6, 0.3),
        offset_k=between(0.02, 0.4, 0.8) * clouds(rng, size, 1) + between(0.05, 1) * clouds(rng, size, 30),
        curvature_per_k=between(0.001, 0.008, 0.4),
        hold_frames=between(1.5, 3.5, 0.15 * (frames > 35)) or 1,
        step_k=between(0.02, 0.1, 0.15) or 0.01,
        ceiling_k=last_k * between(2.5, 8, 0.15) or 300,
    )


def harsh(rng: Generator, inserts: int) -> tuple[Plate, Rig]:
    """The varied family at its two hard ends, in equal shares."""
    return _rough_surface(rng, min(inserts, 3)) if rng.integers(2) else _late_recording(rng, inserts)


def coupon(rng: Generator, inserts: int) -> tuple[Plate, Rig]:
    """A small sample that fills the view. Heat crosses it in a shot, and leaves by its edges."""
    between = functools.partial(_between, rng)
    plate, rig = _rough_surface(rng, 0, spread_px := between(12, 60))
    size, seconds = plate.absorbed.shape, rig.hot_frames / rig.fps
    reach_mm = (plate.diffusivity_mm2_s * seconds) ** 0.5
    thickness = reach_mm * between(0.7, 2)
    sides = (
        min(size) * between(0.12, 0.5) * _proportions(rng)
        for _ in range(min(inserts, int(rng.integers(1, 3))))
    )
    flaws = []
    for mask in _apart(rng, size, sides, inset=0.3):
        depth = min(reach_mm, thickness) * rng.uniform(0.1, 0.7)
        flaws.append(Insert(mask=mask, depth_mm=depth, resistance_mm=depth * between(0.05, 3)))
    across = between(0.25, 1)
    lateral = rng.permutation([1, across**2]) * (spread_px * plate.mm_per_px) ** 2 / (2 * seconds)
    leak = between(0.05, 1.2, 0.85) / seconds * patterns.rim(rng, size, spread_px * between(0.1, 0.4))
    if rng.random() < 0.6:  # Then nothing of the surface's pattern stays.
        grain = between(0.005, 0.08) * clouds(rng, size, between(3, 12))
        fading = Clutter(pattern=grain, peak_s=between(0.002, 0.02) * seconds, width=between(0.5, 1.2))
        lamps = patterns.lamps(rng, size, between(0.01, 0.3, 0.5))
        rig = dataclasses.replace(rig, gain=lamps, clutter=[fading])
    return dataclasses.replace(
        plate, inserts=flaws, thickness_mm=thickness, lateral_mm2_s=tuple(lateral), leak_per_s=leak
    ), rig


def _rough_surface(rng: Generator, inserts: int, spread_px: float | None = None) -> tuple[Plate, Rig]:
    """A close view with little noise, in which the surface's texture is far stronger than any defect."""
    between = functools.partial(_between, rng)
    plate, rig = varied(rng, inserts, spread_px or between(5, 45))
    size, seconds, grain = plate.absorbed.shape, rig.hot_frames / rig.fps, between(3, 14)

    def texture(strength: float) -> Pixels:
        smooth = clouds(rng, size, grain * between(0.7, 1.5), grain * between(0.7, 1.5))
        pattern: Pixels = strength * (
            smooth if rng.integers(2) else (np.abs(smooth) - 0.7) * rng.choice([-1.5, 1.5])
        )
        return pattern.astype(np.float32)

    layers = [
        Clutter(
            pattern=texture(between(0.005, 0.12)),
            peak_s=between(0.002, 0.03) * seconds,
            width=between(0.6, 1.6),
        )
        for _ in range(rng.integers(1, 5))
    ]
    frames = int(between(50, 250))
    return dataclasses.replace(
        plate, absorbed=plate.absorbed * (1 + texture(between(0.01, 0.15)))
    ), dataclasses.replace(
        rig,
        fps=frames / seconds,
        hot_frames=frames,
        delay_frames=rng.uniform(0.3, 1.3),
        rise_k=rig.rise_k * 2.5,
        clutter=[*rig.clutter[2:], *layers],
        gain=rig.gain if rng.random() < 0.4 else patterns.lamps(rng, size, between(0.01, 0.4)),
        noise_k=rig.noise_k * (quiet := between(0.05, 1, 0.5)),
        stripes_k=rig.stripes_k * quiet,
        offset_k=rig.offset_k * quiet,
        step_k=0.01,
        hold_frames=1,
        ceiling_k=300,
    )


def _late_recording(rng: Generator, inserts: int) -> tuple[Plate, Rig]:
    """No cold frames, and no steep start: a defect then looks much like a place that was heated less."""
    between = functools.partial(_between, rng)
    plate, rig = varied(rng, inserts, between(1, 5))
    size, delay = plate.absorbed.shape, rig.hot_frames * between(0.05, 0.5)
    pattern = between(0.01, 0.06, 0.7) * clouds(rng, size, 1) + between(0.005, 0.03, 0.5) * clouds(
        rng, size, 1, 40
    )
    return plate, dataclasses.replace(
        rig,
        fps=(fps := rig.fps * (1 + delay / rig.hot_frames)),
        cold_frames=0,
        delay_frames=delay,
        pulse_s=delay / fps * rng.uniform(0.1, 1),
        gain=rig.gain * (1 + pattern),
        offset_k=rig.offset_k * between(0.1, 1),
        noise_k=(noise := rig.rise_k * (rig.fps / rig.hot_frames) ** 0.5 * between(0.008, 0.06)),
        stripes_k=noise * between(0.1, 0.5, 0.5),
        ceiling_k=300,
    )


def _between(rng: Generator, low: float, high: float, chance: float = 1) -> float:
    """Even in the logarithm with this chance, and otherwise 0."""
    return float(low * (high / low) ** rng.random()) * (rng.random() < chance)


def _proportions(rng: Generator) -> Pixels:
    """Mostly compact, and now and then a strip."""
    stretch = rng.uniform(1, 1.25) if rng.random() < 0.8 else rng.uniform(1.25, 2.2)
    return rng.permutation(np.array([stretch, 1 / stretch]))


def _apart(rng: Generator, size: Size, sides: Iterable[Pixels], inset: float = 0) -> Iterator[Pixels]:
    """Shapes that do not touch, their centres `inset` of their length inside. Some may find no room."""
    taken: Pixels = np.zeros(size, np.uint8)
    for pair in sides:
        border = min(inset * pair.max(), min(size) / 2)
        for _ in range(8):
            mask = patterns.shape(rng, size, rng.uniform(border, np.array(size[::-1]) - border), pair.clip(3))
            if mask.any() and not (mask & taken).any():
                taken |= cv2.dilate(mask, np.ones((15, 15), np.uint8))
                yield mask
                break


def _beyond_the_plate(rng: Generator, size: Size) -> Pixels:
    """1 outside a slightly turned rectangle, some of whose edges are in view."""
    left, top, right, bottom = rng.uniform(-0.1, 0.2, 4)
    corners = np.array([[left, top], [1 - right, top], [1 - right, 1 - bottom], [left, 1 - bottom]])
    corners = (corners + rng.normal(0, 0.02, (4, 2)) * rng.integers(2)) * size[::-1]
    return cv2.fillPoly(np.ones(size, np.float32), [corners.astype(np.int32)], (0,))
