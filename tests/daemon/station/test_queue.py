import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inspectd.daemon.station.queue import ITEM_BYTES, MOST_LOSSES, FrameQueue
from inspectd.frame import Frame, Lost


def frame(size=1000, **fields):
    return Frame(pixels=np.zeros((1, size), np.uint8), full_scale=255, **fields)


def drain(queue):
    return list(iter(lambda: queue.get(0), None))


tags = st.sampled_from([None, None, "part"])
frames = st.builds(frame, st.integers(1, 9000), count=st.integers(1, 5), tag=tags)
losses = st.builds(Lost, reason=st.sampled_from(["skipped", "incomplete"]), count=st.integers(1, 5), tag=tags)


@given(st.lists(st.one_of(frames, frames, losses, st.none()), max_size=60))
def test_each_id_and_each_tag_leaves_once_and_in_order_within_the_bound(steps):
    queue, out = FrameQueue(8000), []
    for step in steps:
        if step is None:
            out += filter(None, [queue.get(0)])
        else:
            queue.put(step, drop=True)
            assert queue.bytes <= max(8000, ITEM_BYTES + getattr(step, "pixels", b"").__sizeof__())
    out += drain(queue)
    put = list(filter(None, steps))
    ids = [first + n for first, item in out for n in range(item.count)]
    assert ids == list(range(sum(item.count for item in put)))
    assert [item.count for _, item in out if item.tag] == [item.count for item in put if item.tag]
    assert queue.bytes == 0


def test_the_oldest_frames_are_dropped_as_one_loss_that_keeps_the_cursor():
    queue = FrameQueue(2 * (1000 + ITEM_BYTES))
    for n in range(5):
        queue.put(frame(cursor=b"%d" % n), drop=True)
    (_, lost), *kept = drain(queue)
    assert lost == Lost(reason="queue_full", count=3, cursor=b"2")
    assert [first for first, _ in kept] == [3, 4]


def test_a_long_pause_takes_bounded_memory():
    queue = FrameQueue(1)
    for _ in range(10 * MOST_LOSSES):
        queue.put(frame(), drop=True)
        queue.put(Lost(reason="skipped"), drop=True)
    out = drain(queue)
    assert len(out) <= MOST_LOSSES + 1
    assert sum(item.count for _, item in out) == 20 * MOST_LOSSES
