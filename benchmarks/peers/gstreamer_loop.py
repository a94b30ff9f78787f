"""Pulls from an appsink. The source reads each frame afresh from a file, as the replay producer does."""

import itertools
import sys

import gi
import numpy as np
from outlet import Outlet


def main(model: str, address: str, files: str, side: str, fps: str) -> None:
    gi.require_version("Gst", "1.0")
    gi.require_version("GstApp", "1.0")
    from gi.repository import Gst, GstApp  # noqa: F401  (GstApp gives the sink its methods)

    Gst.init(None)
    outlet = Outlet(model, address)
    pipeline = Gst.parse_launch(
        f"multifilesrc location={files} loop=true"
        f" ! rawvideoparse format=gray8 width={side} height={side} framerate={fps}/1"
        " ! appsink name=sink sync=true max-buffers=64"
    )
    sink = pipeline.get_by_name("sink")
    pipeline.set_state(Gst.State.PLAYING)
    pipeline.get_state(Gst.CLOCK_TIME_NONE)
    started, shape = pipeline.get_base_time(), (int(side), int(side))
    for number in itertools.count():
        buffer = sink.pull_sample().get_buffer()
        with buffer.map(Gst.MapFlags.READ) as mapped:
            outlet.send(number, (started + buffer.pts) / 1e9, np.ndarray(shape, np.uint8, mapped.data))


if __name__ == "__main__":
    main(*sys.argv[1:])
