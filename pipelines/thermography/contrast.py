"""The plain thermal contrast: how much warmer each place is than sound material, as the plate cools.

The residuals lose a wide, weak defect twice: their gain carries the first frames' pattern into every
window, and their smooth background takes up the defect itself. The contrast does neither.
"""

from collections.abc import Sequence

import numpy as np

from inspectd.events import Box
from inspectd.frame import Pixels
from inspectd.pipelines.thermography.measures import sound_material, window
from inspectd.pipelines.thermography.normalisation import WINDOWS
from inspectd.pipelines.thermography.texture import blurred, despeckled, deviation, picks, polished

EARLY = 2
"""The cold frames and the first window, which show the camera, the lamps and the surface."""
CONTRASTS = 1 + WINDOWS - EARLY
BLUR_GAIN = 0.28
"""The deviation of white noise after the blur."""
FINER = 6
"""With no leak from the first frames, a difference this many times below the residuals' floor counts."""


def contrasts(windows: Pixels, judged: Pixels, floor: Pixels) -> Pixels:
    """H×W×CONTRASTS in deviations of sound material: late minus early, for each later `polished` window.

    Only as much of the early images is taken away as sound material still shows. That is all of a stain or
    of the camera's fixed pattern, and none of a pattern that fades.
    """
    early, late = np.split(picks(blurred(windows, judged, 1), judged).astype(np.float64), [EARLY], axis=1)
    usual, floor = np.ones(len(early), bool), floor / FINER
    for _ in range(3):
        known = early[usual].T / np.count_nonzero(usual)
        shares = np.linalg.solve(known @ early[usual] + np.diag(floor[:EARLY] ** 2), known @ late[usual])
        errors = late - early @ shares
        spread = np.hypot(deviation(errors), floor[EARLY:])
        energy = ((errors / spread) ** 2).sum(1)
        usual = energy <= 4 * np.median(energy)
    mix = np.vstack([-shares, np.eye(CONTRASTS)]) * BLUR_GAIN / spread
    # With the lamps' pattern gone, the middle of a row is no longer drawn towards a defect.
    sharp = despeckled(polished(windows @ mix.astype(np.float32), judged))
    return blurred(sharp, judged, 1) / BLUR_GAIN


def enhanced(images: Pixels, judged: Pixels, boxes: Sequence[Box]) -> Pixels:
    """One signed image in deviations of sound material, from the `contrasts` in which these defects show."""
    courses = [np.abs(images[window(box)].mean((0, 1))) for box in boxes] or [np.hanning(CONTRASTS + 2)[1:-1]]
    # Each defect has one vote, so that a shallow one does not hide the deep ones.
    weights = np.sum([course / max(course.max(), 1e-9) for course in courses], axis=0) ** 2
    image = images @ (weights / max(weights.sum(), 1e-9)).astype(np.float32)
    sound = sound_material(judged, boxes, 1.5)  # Heat spreads beyond a defect's box.
    if np.count_nonzero(sound) < 100:
        sound = judged
    image = polished(image[..., None], sound)[..., 0] * judged
    # The floor is a little under what white noise gives.
    scaled: Pixels = image / max(float(deviation(picks(image, sound))), 0.35)
    return scaled
