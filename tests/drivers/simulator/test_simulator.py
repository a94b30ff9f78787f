import itertools
import time

import numpy as np
import pytest

from inspectd import plugins
from inspectd.driver import Opening
from inspectd.errors import SettingsError

SMALL = {"width": 320, "height": 320}


def frames(**keys):
    table = {"type": "simulator", "scene": "rail", "fps": 1000, "options": SMALL} | keys
    return plugins.driver_settings(table).open(Opening()).frames()


def test_it_delivers_count_frames_that_the_seed_decides():
    first, again, other = ([f.pixels for f in frames(count=3, seed=seed) if f] for seed in (1, 1, 2))
    assert len(first) == 3
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_it_never_runs_ahead_of_its_rate_even_after_a_stall():
    source = filter(None, frames(fps=50))
    next(source)
    time.sleep(0.15)
    first, *_, fifth = itertools.islice(source, 5)
    assert fifth.captured - first.captured > 3 / 50


def test_it_shows_that_it_is_alive_while_it_waits():
    assert list(itertools.islice(frames(fps=0.01), 1, 3)) == [None, None]


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"scene": "rial"}, "did you mean `rail`"), ({"options": {"widht": 400}}, "options.widht: unknown key")],
)
def test_a_wrong_scene_or_option_is_named_before_it_opens(keys, message):
    with pytest.raises(SettingsError, match=message):
        plugins.driver_settings({"type": "simulator", "scene": "rail"} | keys)
