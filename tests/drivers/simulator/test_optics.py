from itertools import islice

import numpy as np
import pytest

from inspectd.drivers.simulator.optics import OpticsScene
from inspectd.drivers.simulator.optics.sites import SHAPES, Site, plant


def test_the_benchmark_scenes_are_frozen():
    """If this fails, the figures in docs/optics.md no longer describe these scenes."""
    frames, truths = zip(*islice(OpticsScene(family="benchmark").examples(0), 8), strict=True)
    pixels = np.array([frame.pixels for frame in frames], np.int32)
    assert sum(sum(truth.box) for scene in truths for truth in scene) == 17817
    assert pixels.mean() == pytest.approx(984.94, abs=0.05)
    assert np.abs(np.diff(pixels)).mean() == pytest.approx(43.050, abs=0.01)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_planted_site_has_its_stated_peak_and_diameter(shape):
    rng = np.random.default_rng(0)
    smooth = np.ones((200, 200), np.float32)
    before = smooth + 0.05 * rng.standard_normal(smooth.shape, np.float32)
    after = before.copy()
    (truth,) = plant(rng, after, smooth, smooth > 0, [Site(diameter=20, strength=3, dark=True, shape=shape)])
    shadow = before - after
    ys, xs = np.nonzero(shadow > shadow.max() / 2)
    assert truth.label == "faint_site"
    assert shadow.max() == pytest.approx(3 * 0.05, rel=0.05)
    assert len(xs) == pytest.approx(np.pi * 10**2, rel=0.15)
    assert (xs.mean(), ys.mean()) == pytest.approx((truth.box[0] + 9.5, truth.box[1] + 9.5), abs=1.5)


def test_the_live_optic_gains_sites_and_one_of_them_grows():
    shots = [truths for _, truths in islice(OpticsScene(shots_per_site=4, growth=0.2).frames(0), 5)]
    assert [len(truths) for truths in shots] == [2, 2, 2, 2, 3]
    assert shots[-1][0].box[2] > 1.3 * shots[0][0].box[2]
    assert shots[-1][1].box[2] == shots[0][1].box[2]
