"""The `files` driver beside the bare libraries, and the cost of a hot folder as it fills.

python -m benchmarks.files
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import av
import cv2
import numpy as np
import tifffile

from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings
from inspectd.frame import Frame, Lost, Pixels

ROUNDS = 5
ARRIVALS = 200
IDLE_S = 10  # Too short to hold a sweep of a large folder, which adds `arrivals.SWEEP_SHARE`.


def texture(*shape: int) -> Pixels:
    return cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, shape, np.uint8), (5, 5), 0)


def images(folder: Path, suffix: str, pixels: Pixels, count: int) -> Path:
    folder.mkdir()
    data = cv2.imencode(suffix, pixels)[1].tobytes()
    for number in range(count):
        (folder / f"{number}{suffix}").write_bytes(data)
    return folder


def film(path: Path, track: Pixels, count: int) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"preset": "veryfast", "threads": "1"})
        stream.height, stream.width = track.shape[:2]
        for number in range(count):
            pixels = np.roll(track, 8 * number, axis=0)
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "gray"))
            )
        container.mux(stream.encode())
    return path


def imread(folder: Path) -> int:
    return sum(cv2.imread(str(path), cv2.IMREAD_UNCHANGED) is not None for path in folder.iterdir())


def capture(path: Path) -> int:
    video = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    return sum(iter(lambda: video.read()[0], False))


def driver(path: Path) -> int:
    with closing(FilesSettings(path=path).open(Opening())) as files:
        return sum(isinstance(item, Frame) for item in files.frames())


def compare(name: str, path: Path, bare: Callable[[Path], int]) -> None:
    best = {bare: np.inf, driver: np.inf}
    for _ in range(ROUNDS):
        for read in best:
            started = time.process_time()
            count = read(path)
            best[read] = min(best[read], 1000 * (time.process_time() - started) / count)
    print(f"{name:34} {best[driver]:8.3f} ms {best[bare]:8.3f} ms {best[driver] / best[bare]:6.2f}×")


def drain(items: Iterator[Frame | Lost | None], count: int) -> float:
    started = time.process_time()
    while count:
        count -= next(items) is not None
    return time.process_time() - started


def hot_folder(scratch: Path, size: int) -> None:
    folder = images(scratch / f"hot{size}", ".bmp", texture(8, 8), size)
    settings = FilesSettings(path=folder, watch=True, settle_s=0.01)
    with closing(settings.open(Opening(folder=scratch / f"state{size}"))) as files:
        items = files.frames()
        drain(items, size)
        data, arrival_s = (folder / "0.bmp").read_bytes(), 0.0
        for number in range(ARRIVALS):
            (folder / f"new{number}.bmp").write_bytes(data)
            arrival_s += drain(items, 1)
        started, end = time.process_time(), time.monotonic() + IDLE_S
        while time.monotonic() < end:
            next(items)
        idle = (time.process_time() - started) / IDLE_S
    print(
        f"hot folder of {size:7,}: {1000 * arrival_s / ARRIVALS:.2f} ms a new file, {idle:.2%} of a core idle"
    )


def main() -> None:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print(f"{'CPU time a frame':34} {'driver':>11} {'library':>11}")
        for title, suffix, pixels, count in [
            ("JPEG 2048×2000 grey", ".jpg", texture(2000, 2048), 10),
            ("JPEG 2592×1944 colour", ".jpg", texture(1944, 2592, 3), 5),
            ("JPEG 320×240 grey", ".jpg", texture(240, 320), 300),
            ("PNG 2048×2000 grey as RGB", ".png", np.dstack([texture(2000, 2048)] * 3), 2),
            ("PNG 2048×2000 16-bit", ".png", texture(2000, 2048) * np.uint16(16), 3),
            ("TIFF 2048×2000 16-bit LZW", ".tif", texture(2000, 2048) * np.uint16(16), 3),
            ("BMP 2048×2000 grey", ".bmp", texture(2000, 2048), 10),
        ]:
            compare(title, images(scratch / title, suffix, pixels, count), imread)
        stack = np.stack([texture(240, 320) * np.uint16(16)] * 500)
        np.save(scratch / "stack.npy", stack)
        tifffile.imwrite(scratch / "stack.tif", stack)
        compare("NumPy 500×240×320", scratch / "stack.npy", lambda path: len(np.load(path)))
        compare("TIFF 500×240×320", scratch / "stack.tif", lambda path: len(tifffile.imread(path)))
        compare("H.264 1280×720 colour", film(scratch / "colour.mp4", texture(720, 1280, 3), 50), capture)
        compare("H.264 1280×720 grey", film(scratch / "grey.mp4", texture(720, 1280), 50), capture)
        hot_folder(scratch, 100)
        hot_folder(scratch, 100_000)


if __name__ == "__main__":
    main()
