import threading
import time

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from inspectd.daemon.station.lanes import Lanes
from inspectd.daemon.station.queue import FrameQueue
from inspectd.frame import Frame, Lost
from inspectd.pipeline import Inspection
from tests.daemon.running import Daemon, numbers, station, until


class Line:
    """Lanes on frames that take `seconds` each, or wait for `release` where that is None. Or on losses."""

    def __init__(self, lanes, seconds):
        self.told, self.threads, self.release = [], set(), threading.Event()
        queue = FrameQueue(10**9)
        for each in seconds:
            item = each if isinstance(each, Lost) else Frame(pixels=np.zeros(1), full_scale=1, media_s=each)
            queue.put(item, drop=False)
        queue.close()
        self.lanes = Lanes([self.judge] * lanes, queue, self)

    def judge(self, item):
        if isinstance(item, Lost):
            return item
        self.threads.add(threading.get_ident())
        if item.media_s is None:
            while not self.release.is_set():
                time.sleep(0.001)
        elif item.media_s:
            time.sleep(item.media_s)
        return Inspection(coverage=1)

    def account(self, entry, outcome, *_, more):
        self.told.append(outcome.reason or entry.id)

    def finish_tracking(self):
        self.told.append("finished")

    def finish_evidence(self):
        pass


@settings(max_examples=25, deadline=None)
@given(st.integers(1, 4), st.lists(st.sampled_from([0, 0.002, 0.008]), max_size=20))
def test_frames_are_reported_once_and_in_order_however_long_each_takes(lanes, seconds):
    line = Line(lanes, seconds)
    assert line.lanes.done.wait(20)
    assert line.told == [*range(len(seconds)), "finished"]


def test_a_slow_pipeline_gets_every_lane_and_what_overtakes_a_frame_waits_for_it():
    line = Line(3, [0.02, None, 0.02, 0.02, 0.02])
    until(lambda: len(line.threads) == 3)
    assert line.told == [0]
    line.release.set()
    assert line.lanes.done.wait(20)
    assert line.told == [0, 1, 2, 3, 4, "finished"]


def test_a_station_that_is_dropping_frames_keeps_every_lane():
    line = Line(2, [0.0015, 0.0015, Lost(reason="queue_full")] * 20)
    assert line.lanes.done.wait(20)
    assert len(line.threads) == 2


def test_frames_that_hang_side_by_side_each_cost_only_themselves(monkeypatch):
    ended = []
    monkeypatch.setattr(threading, "excepthook", lambda failure: ended.append(failure.exc_type))
    line = Line(2, [0.02, None, None, 0.002])
    until(lambda: len(line.threads) == 2 and line.told)
    for given_up in (1, 2):
        until(lambda: line.lanes.give_up(1))
        until(lambda: len(line.told) > given_up)  # noqa: B023
    assert line.lanes.done.wait(20)
    assert line.told == [0, "pipeline_timeout", "pipeline_timeout", 3, "finished"]
    until(lambda: line.lanes.stuck_threads == 0)
    assert ended == [SystemExit] * 2


def test_results_are_not_held_back_by_a_frame_behind_them_that_takes_long(tmp_path):
    files = station({"live": False, "fps": 1e6}, {"seconds": 0.0002, "at": {"6": "hang"}})
    with Daemon(tmp_path, {"a": files}) as daemon:
        assert numbers(daemon.await_events("result", 6, seconds=15)) == list(range(6))
