"""`inspectd inspect` beside a bare loop of the decoder and the pipeline, in one process and on workers.

python -m benchmarks.inspect [--workers N] [--scale X]

The inputs are simulated. Times are CPU time a frame, but for the last column, which needs idle cores.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

from inspectd import plugins
from inspectd.daemon.offline import Batch
from inspectd.frame import Frame

INSPECTD = Path(sys.executable).with_name("inspectd")
# The pipeline, the kind of file, the scene's options, how many frames differ, and how many there are.
INPUTS = (
    ("rail", "mp4", {}, 50, 1500),
    ("rail", "jpg", {"width": 320, "height": 240}, 20, 1500),
    ("rail", "jpg", {"width": 2048, "height": 2000}, 4, 200),
    ("optics", "png", {}, 10, 400),
    ("thermography", "npy", {}, 2, 40),
)


def write(folder, kind, frames, count):
    folder.mkdir()
    if kind == "mp4":
        with av.open(str(folder / "clip.mkv"), "w") as container:
            stream = container.add_stream("libx264", rate=25, options={"g": "25", "preset": "veryfast"})
            stream.height, stream.width = frames[0].pixels.shape
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.pixels, "gray")))
            container.mux(stream.encode())
        return _loop(folder / "clip.mkv", folder / "run.mp4", len(frames), count // len(frames))
    for n, frame in enumerate(frames):
        (np.save if kind == "npy" else cv2.imwrite)(str(folder / f"{n}.{kind}"), frame.pixels)
    for n in range(len(frames), count):
        (folder / f"{n}.{kind}").hardlink_to(folder / f"{n % len(frames)}.{kind}")


def _loop(clip, path, length, times):
    """Repeating its packets is far quicker than encoding a long video."""
    with av.open(str(path), "w") as long:
        for n in range(max(times, 1)):
            with av.open(str(clip)) as short:
                stream = long.streams[0] if n else long.add_stream_from_template(short.streams[0])
                packets = (packet for packet in short.demux() if packet.size)
                for count, packet in enumerate(packets, n * length - 2):
                    packet.pts, packet.dts, packet.stream = packet.pts + 40 * n * length, 40 * count, stream
                    long.mux(packet)
    clip.unlink()


def decoded(folder):
    for path in folder.iterdir():
        if path.suffix == ".mp4":
            with av.open(str(path)) as container:
                container.streams.video[0].codec_context.thread_count = 1
                yield from (frame.to_ndarray()[: frame.height] for frame in container.decode())
        else:
            yield np.load(path) if path.suffix == ".npy" else cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def bare(name, folder, like):
    pipeline = plugins.pipeline_settings({"type": name, "device": "cpu"}).load()
    for pixels in decoded(folder):
        yield pipeline.inspect(Frame(pixels=pixels, full_scale=like.full_scale, times=like.times))


def timed(stream):
    """This process's CPU seconds, its children's, and the wall's."""
    before = time.process_time(), _children(), time.perf_counter()
    for _ in stream:
        pass
    return np.subtract((time.process_time(), _children(), time.perf_counter()), before)


def _children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command(*arguments):
    yield subprocess.run([INSPECTD, "inspect", *arguments], capture_output=True, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1, help="of the number of frames")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    heads = "bare ms", "API ms", "command ms", "start s", "workers ms", "gatherer ms", "speed-up"
    print(f"{'input':34}", *(f"{head:>11}" for head in heads))
    for name, kind, scene, different, count in INPUTS:
        labelled = itertools.islice(plugins.find("scenes", name)(**scene).frames(0), different)
        frames, table = [frame for frame, _ in labelled], {"type": name, "device": "cpu"}
        count = max(round(count * options.scale / different), 1) * different
        with tempfile.TemporaryDirectory() as scratch:
            write(folder := Path(scratch) / "all", kind, frames, count)
            write(one := Path(scratch) / "one", kind, frames[:1], 1)
            start = timed(command(name, one))[1]
            loop = timed(bare(name, folder, frames[0]))
            alone = timed(Batch(table, [folder], sequence=True).events())
            whole = timed(command(name, folder, "--sequence", "--json"))[1] - start
            spread = timed(Batch(table, [folder], sequence=True, workers=options.workers).events())
        each = [1000 * spent / count for spent in (loop[0], alone[0], whole, spread[1], spread[0])]
        size = "×".join(map(str, frames[0].pixels.shape[::-1]))
        cells = *each[:3], start, *each[3:], alone[2] / spread[2]
        print(f"{f'{name}, {size} {kind}':34}", *(f"{cell:11.2f}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
