"""Builds the replay producer, a GenICam camera that plays a file, and gives it frames. See README.md."""

import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_name("replay.c")
BUILD = Path(__file__).parents[2] / "build"
# nodelete: the sensor's thread outlives a consumer's dlclose.
FLAGS = "-std=gnu11 -O2 -Wall -shared -fPIC -fvisibility=hidden -pthread -Wl,-z,nodelete -Wl,-Bsymbolic"


@functools.cache
def producer() -> Path:
    """The path of replay.cti, alone in its folder. It is compiled once for each version of the source."""
    folder = BUILD / f"replay-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]}"
    library = folder / "replay.cti"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            built = Path(scratch, library.name)
            subprocess.run([os.environ.get("CC", "cc"), *FLAGS.split(), "-o", built, SOURCE], check=True)
            built.replace(library)
    return library


def environment(folder, frames, format="Mono8", **settings) -> dict[str, str]:
    """Writes N×H×W (or N×H×W×3) pixel values into `folder`. `skip_every=3` becomes REPLAY_SKIP_EVERY."""
    frames = np.asarray(frames)
    path = Path(folder, "frames.raw")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pack(frames, format))
    settings = {
        "frames": path,
        "height": frames.shape[1],
        "width": frames.shape[2],
        "format": format,
    } | settings
    return {f"REPLAY_{key.upper()}": str(int(v) if isinstance(v, bool) else v) for key, v in settings.items()}


def pack(values, format) -> bytes:
    """The bytes that a camera sends, put together bit by bit as the standards draw them."""
    digits = "".join(filter(str.isdigit, format))
    depth = 8 if format.startswith("0x") else int(digits)
    if not format.endswith(("p", "Packed")):
        return values.astype("u1" if depth == 8 else "<u2").tobytes()
    bits = (values.reshape(-1, 1) >> np.arange(depth) & 1).astype("u1")
    if format.endswith("Packed"):
        low = np.pad(bits[:, :-8], ((0, 0), (0, 12 - depth)))
        bits = np.hstack([bits[0::2, -8:], low[0::2], low[1::2], bits[1::2, -8:]])
    return np.packbits(bits, bitorder="little").tobytes()
