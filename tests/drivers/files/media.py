"""Makes small files, and reads them through the driver."""

import time
from contextlib import closing

import av
import numpy as np
from PIL import Image

from inspectd.driver import Opening
from inspectd.drivers.files import FilesSettings


def read(path, *, folder=None, cursor=None, shots=False, skip_next=False, **settings):
    opening = Opening(folder=folder, cursor=cursor, shots=shots, skip_next=skip_next)
    with closing(FilesSettings(path=path, **settings).open(opening)) as driver:
        return [item for item in driver.frames() if item is not None]


def take(items, count, within_s=5):
    """The next `count` frames or gaps of a running driver, or those that come in time."""
    taken, deadline = [], time.monotonic() + within_s
    while len(taken) < count and time.monotonic() < deadline:
        if (item := next(items)) is not None:
            taken.append(item)
    return taken


def noise(*shape, top=255, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, top, shape, dtype, endpoint=True)


def mark(path, value):
    """An image that is known by its value."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((8, 8), value, np.uint8)).save(path)
    return path


def marks(items):
    """Each frame's value and each gap's reason."""
    return [int(item.pixels.flat[0]) if hasattr(item, "pixels") else item.reason for item in items]


def clip(length):
    """A texture that slides, as a track does."""
    track = np.asarray(Image.fromarray(noise(12, 80)).resize((320, 48), Image.Resampling.BICUBIC))
    return np.stack([track[:, 2 * i : 2 * i + 64] for i in range(length)])


def film(path, frames, codec="libx264", pix_fmt="yuv420p", muxer=None, rotation=0, **options):
    with av.open(str(path), "w", container_options=muxer) as container:
        stream = container.add_stream(codec, rate=25, options={"g": "10", "threads": "1", **options})
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pix_fmt
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in frames:
            layout = "rgb24" if pixels.ndim == 3 else "gray" if pixels.dtype == np.uint8 else pix_fmt
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout)))
        container.mux(stream.encode())
    return path
