"""Turns a pseudo-colour image back into the levels that were coloured. Grey would fold them over."""

from functools import cache

import cv2
import numpy as np

from inspectd.frame import Pixels

MAX_COLOURS = 600
"""An image with more was compressed or resampled."""
LOSSY = 14.0
"""The mean distance in RGB within which a palette is such an image's own."""
EXACT = 3.0
"""The same for any other."""
FOREIGN = 60.0
"""A colour this far from the palette is no reading: a blank channel, or writing."""
_OPENCV = "JET TURBO VIRIDIS PLASMA INFERNO MAGMA CIVIDIS PARULA HOT RAINBOW HSV"
_STOPS = (
    # PipeMFL-240K
    {0: (0, 255, 255), 77: (65, 105, 225), 118: (0, 255, 0), 170: (255, 255, 0), 255: (255, 0, 0)},
    # Matplotlib's jet, whose ramps are not OpenCV's
    {0: (0, 0, 128), 28: (0, 0, 255), 32: (0, 0, 255), 87: (0, 220, 255), 89: (0, 228, 248)}
    | {96: (22, 255, 226), 163: (238, 255, 9), 166: (248, 245, 0), 168: (255, 237, 0), 227: (255, 19, 0)}
    | {232: (232, 0, 0), 255: (128, 0, 0)},
    {0: (0, 0, 255), 64: (0, 255, 255), 128: (0, 255, 0), 191: (255, 255, 0), 255: (255, 0, 0)},
    {0: (0, 0, 255), 128: (255, 255, 255), 255: (255, 0, 0)},
    {0: (0, 0, 0), 255: (255, 255, 255)},
)


@cache
def palettes() -> list[Pixels]:
    """The known colour maps, each as 256×3 RGB."""
    ramp = np.arange(256, dtype=np.uint8)
    maps = [cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{name}"))[..., ::-1] for name in _OPENCV.split()]
    maps += [_through(np.array(list(stops)), np.array(list(stops.values()))) for stops in _STOPS]
    return [palette.reshape(256, 3).astype(np.float32) for palette in maps]


def levels(rgb: Pixels) -> Pixels | None:
    """From 0 to 255, and NaN for a foreign colour. None where the colours lie on no one scale."""
    codes = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
    ordered = np.sort(codes, axis=None)
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    used, counts = ordered[starts], np.diff(starts, append=len(ordered))
    if (palette := _palette(used, counts)) is None:
        return None
    entry, distance = _nearest(_colours(used), palette)
    table = np.empty(2**24, np.float32)  # Only the pages of the used colours are ever touched.
    table[used] = np.where(distance < FOREIGN, entry, np.nan)
    return np.asarray(table.take(codes))


def _palette(codes: Pixels, counts: Pixels) -> Pixels | None:
    """Rare colours count too, since those are the defects'."""
    lossless = len(codes) <= MAX_COLOURS
    commonest = np.argsort(-counts)[:MAX_COLOURS]
    colours, weights = _colours(codes[commonest]), np.log1p(counts[commonest])

    def misfit(palette: Pixels) -> float:
        return float(np.average(_nearest(colours, palette)[1].clip(max=FOREIGN), weights=weights))

    known = min(palettes(), key=misfit)
    if misfit(known) < (EXACT if lossless else LOSSY):
        return known
    traced = _traced(colours)
    return traced if misfit(traced) < LOSSY / 2 else None


def _traced(colours: Pixels) -> Pixels:
    """An unknown map: the longest path through the colours' minimum spanning tree, dark end first."""
    apart = np.linalg.norm(colours[:, None] - colours, axis=2)
    end = 0
    for _ in range(2):  # The colour farthest from any is one end, and the farthest from that the other.
        parent, reach = np.full(len(colours), end), np.zeros(len(colours))
        gap, outside = apart[end].copy(), np.arange(len(colours)) != end
        while outside.any():
            new = int(np.where(outside, gap, np.inf).argmin())
            outside[new], reach[new] = False, reach[parent[new]] + gap[new]
            closer = outside & (apart[new] < gap)
            parent[closer], gap[closer] = new, apart[new, closer]
        end = int(reach.argmax())
    path = [end]
    while reach[path[0]] > 0:
        path.insert(0, int(parent[path[0]]))
    palette = _through(reach[path] * 255 / max(reach[end], 1), colours[path]).astype(np.float32)
    return palette if palette[0].sum() <= palette[-1].sum() else palette[::-1]


def _through(places: Pixels, colours: Pixels) -> Pixels:
    return np.stack([np.interp(np.arange(256), places, channel) for channel in colours.T], 1)


def _colours(codes: Pixels) -> Pixels:
    return codes.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].astype(np.float32)


def _nearest(colours: Pixels, palette: Pixels) -> tuple[Pixels, Pixels]:
    """Each colour's entry, and its distance from it."""
    half_square = (palette**2).sum(1) / 2
    parts = (colours[start : start + 4096] for start in range(0, len(colours), 4096))
    entry = np.concatenate([(part @ palette.T - half_square).argmax(1) for part in parts])
    return entry, np.linalg.norm(colours - palette[entry], axis=1)
