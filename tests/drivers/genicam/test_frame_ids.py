import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspectd.drivers.genicam.frame_ids import FrameIds
from inspectd.errors import SourceError


@given(first=st.integers(60_000, 65_534), steps=st.lists(st.integers(1, 5000), max_size=30))
def test_every_loss_is_counted_over_the_16_bit_wrap(first, steps):
    ids, count = FrameIds(), first
    ids.skipped_before(count % 65535 + 1)
    for step in steps:
        count += step
        assert ids.skipped_before(count % 65535 + 1) == step - 1


@pytest.mark.parametrize(("last", "now", "lost"), [(65535, 0, 0), (2**32 - 2, 1, 2), (65535, 65537, 1)])
def test_other_counters(last, now, lost):
    ids = FrameIds()
    ids.skipped_before(last)
    assert ids.skipped_before(now) == lost


def test_a_counter_that_starts_again_hides_the_loss_and_says_so():
    ids = FrameIds()
    ids.skipped_before(500)
    with pytest.raises(SourceError, match="went back from 500 to 1"):
        ids.skipped_before(1)
