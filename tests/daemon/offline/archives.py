"""Small archives, and their events without what differs from one run to the next."""

from concurrent.futures import Future
from fractions import Fraction

import av
import cv2
import msgspec
import numpy as np
from scripted import picture

from inspectd.daemon.offline import Batch
from inspectd.daemon.offline.pool import Pool, answer


def steady(event):
    return {key: value for key, value in event.items() if key not in ("time", "latency_ms")}


def events(pipeline, *paths, **options):
    table = {"type": pipeline} if isinstance(pipeline, str) else pipeline
    return [steady(msgspec.to_builtins(event)) for event in Batch(table, paths, **options).events()]


def outline(events):
    """Each frame's own number, as the scripted pipeline read it, and each gap's count and reason."""
    return [
        event["findings"][0]["measures"]["n"]
        if event["type"] == "result"
        else (event["count"], event["reason"])
        for event in events
        if event["type"] in ("result", "gap")
    ]


def numbered(folder, count):
    folder.mkdir(parents=True)
    for number in range(count):
        cv2.imwrite(str(folder / f"{number}.png"), picture(number))
    return folder


def uneven_film(path, frames):
    """H.264 with B frames, whose frames come 10 to 90 ms apart."""
    times_ms = np.random.default_rng(0).integers(10, 90, len(frames)).cumsum()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", options={"g": "10", "threads": "1"})
        stream.height, stream.width = frames[0].shape
        stream.codec_context.time_base = Fraction(1, 1000)
        for pixels, time_ms in zip(frames, times_ms.tolist(), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "gray")
            frame.pts, frame.time_base = time_ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


class Here(Pool):
    """Answers each call at once, from its bytes. It spares the many cases of splitting a process each."""

    slots = 2

    def __init__(self):
        super().__init__()
        self.calls, self.answers = [], []

    def send(self, call):
        self.calls.append(call)
        self.answers.append(answer(call))
        future = Future()
        future.set_result(self.answers[-1])
        return future

    def close(self):
        pass
