"""A board's design: which parts go where. And the ways in which assembly gets it wrong."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from inspectd.drivers.simulator.components.packages import WHITE, Package, any_package, tint
from inspectd.drivers.simulator.components.pen import Colour

MASKS: tuple[Colour, ...] = (
    (25, 105, 55), (35, 135, 75), (35, 80, 65), (20, 60, 135),
    (20, 95, 130), (130, 42, 36), (28, 28, 30), (185, 185, 182),
)  # fmt: skip
FAULTS = ("missing_part", "shifted_part", "wrong_part", "rotated_part", "extra_part")
CELL_MM = 0.25
EDGE_MM = 1.5


@dataclass(frozen=True, slots=True)
class Site:
    """A footprint, or a part as it was placed."""

    package: Package
    x: float
    y: float
    degrees: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Design:
    length: float
    width: float
    mask: Colour
    silk: Colour
    fitted: tuple[Site, ...]
    spare: tuple[Site, ...]
    """Footprints that are left empty."""
    artwork: int
    """The seed of its tracks, vias and lettering."""


def lay_out(rng: np.random.Generator, length: float, width: float) -> Design:
    """Large parts first, then small ones, alone or in rows, wherever there is room."""
    taken = np.zeros((round(width / CELL_MM), round(length / CELL_MM)), bool)
    gap, count = rng.uniform(0.15, 0.7), 8 + round(length * width * rng.uniform(0.02, 0.05))
    stock = [any_package(rng) for _ in range(min(count, 70))]
    # Only small parts repeat.
    small = [package for package in stock if package.length < 5] or stock
    stock += [small[n % len(small)] for n in range(count - len(stock))]
    sites: list[Site] = []
    for package in sorted(stock, key=lambda package: -package.length):
        degrees = 90 * int(rng.integers(4))
        extent = np.array([package.length, package.width])[:: -1 if degrees % 180 else 1] + gap
        step = (extent + CELL_MM / 2) * ((1, 0) if degrees % 180 else (0, 1))
        copies = int(rng.choice((1, 1, 2, 3, 5))) if package.length < 4 else 1
        for start in rng.random((6, 2)) * (length, width):
            before = len(sites)
            for centre in (start + n * step for n in range(copies)):
                low, high = centre - extent / 2, centre + extent / 2
                (left, top), (right, bottom) = (np.array([low, high]) / CELL_MM).round().astype(int)
                cells = taken[top:bottom, left:right]
                if low.min() > EDGE_MM and (high + EDGE_MM < (length, width)).all() and not cells.any():
                    cells[:] = True
                    sites.append(Site(package, centre[0], centre[1], degrees))
            if len(sites) > before:
                break
    is_spare = [
        n % 14 == 13 and bool(site.package.pads) and site.package.label != "connector"
        for n, site in enumerate(sites)
    ]
    mask = tint(rng, *MASKS)
    return Design(
        length=length,
        width=width,
        mask=mask,
        silk=(30, 30, 30) if min(mask) > 120 else tint(rng, WHITE, WHITE, WHITE, (220, 205, 90)),
        fitted=tuple(site for site, spare in zip(sites, is_spare, strict=True) if not spare),
        spare=tuple(itertools.compress(sites, is_spare)),
        artwork=int(rng.integers(2**32)),
    )


def misassembled(design: Design, fault: str, rng: np.random.Generator) -> tuple[list[Site], Site]:
    """The parts on a board with that fault, and the site where it is."""
    parts = list(design.fitted)
    if fault == "extra_part":
        site = design.spare[rng.integers(len(design.spare))]
        return [*parts, site], site
    chips = [site for site in parts if site.package.label in ("resistor", "capacitor")]
    candidates = parts if fault == "missing_part" else chips
    parts.remove(site := candidates[rng.integers(len(candidates))])
    if fault == "shifted_part":
        parts.append(replace(site, x=site.x + site.package.width * 0.6, y=site.y + site.package.width * 0.6))
    elif fault == "rotated_part":
        parts.append(replace(site, degrees=site.degrees + rng.uniform(35, 90)))
    elif fault == "wrong_part":
        others = (other.package for other in chips if other.package.label != site.package.label)
        parts.append(
            replace(site, package=min(others, key=lambda other: abs(other.length - site.package.length)))
        )
    return parts, site
