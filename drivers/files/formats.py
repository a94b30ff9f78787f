"""Which files hold images, and which library reads each."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from inspectd.drivers.files import arrays, infrec, samples
from inspectd.drivers.files.depth import steadied
from inspectd.drivers.files.picture import Damage, Picture, Place, Refused
from inspectd.drivers.files.runs import CHUNK_SAMPLES, chunks, column_blocks, each_a_run
from inspectd.drivers.files.stack import ReadSettings, Stack, damage

_SUFFIXES = {
    "still": "avif bmp dib gif j2k jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm webp",
    "tiff": "btf tf8 tif tiff",
    "video": "264 265 3gp asf avi flv h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf nut "
    "ogv ts webm wmv y4m",
    "npy": "npy",
    "fits": "fit fits fts fz",
    "hdf5": "h5 hdf hdf5 nxs",
    "table": "csv tsv txt",
    # These are not read, but they hold images, so to pass them over would leave a part uninspected.
    "foreign": "arw ats cine cr2 cr3 csq czi dcm dm3 dm4 dng exr fff hdr heic heif irb iri is2 jxl jxr lif "
    "mat mrc nd2 nef npz orf pam pcx pef pfm psd ptw qoi raf ravi raw rw2 seq ser sfmov sif six spe srw svx "
    "tga xisf yuv",
}
_KINDS = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGNATURES = {
    "still": rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|BM.{4}\0{4}|P[56]\s+[\d#]",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "video": rb"RIFF.{4}AVI |.{4}ftyp(isom|mp4|qt)",
    "npy": rb"\x93NUMPY",
    "fits": rb"SIMPLE  =",
    "hdf5": rb"\x89HDF",
}
_EXTRAS = {"fits": "astropy", "hdf5": "h5py"}
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_STRAY = re.compile(
    r"(\.|~\$).*|.*(~|\.(bak|crdownload|download|filepart|part|partial|temp|thm|tmp))"
    r"|__MACOSX|@eaDir|#recycle|\$RECYCLE\.BIN|System Volume Information|lost\+found",
    re.IGNORECASE | re.DOTALL,
)


class Recording(Protocol):
    @property
    def length(self) -> int | None: ...

    def pictures(self, start: Place, bits: int | None) -> Iterator[Picture | Damage | None]: ...

    def ends_early(self) -> Generator[None, None, bool]: ...


def is_stray(name: str) -> bool:
    """Whether a file or folder is hidden, unfinished or an operating system's own."""
    return _STRAY.fullmatch(name) is not None


def kind_by_name(name: str) -> str | None:
    stem, dot, suffix = name.lower().rpartition(".")
    if dot + suffix in _PACKED and kind_by_name(stem) not in (None, "table"):
        return "foreign"
    return _KINDS.get(dot + suffix)


def is_single(name: str) -> bool:
    """Whether a file of this name holds one image, as a rule."""
    return kind_by_name(name) in ("still", "table")


def holds_images(path: str, runs: bool = False) -> bool:
    """Whether a file in a folder must become frames or a gap."""
    kind = kind_by_name(path)
    if kind not in (None, "table"):
        return True
    try:
        head = _head(Path(path), 2**16)
        if runs and kind == "table" and (b"\0" in head or samples.holds_samples(path)):
            return True
    except OSError:
        return kind is not None or Path(path).is_dir()
    if kind is None:
        return _kind_by_content(head) is not None
    return infrec.holds_pixels(head) if head else path.lower().endswith(".csv")


def reader(path: Path) -> Callable[[Path, ReadSettings], AbstractContextManager[Recording]]:
    """The function that opens this file. Its content counts above its name, which is often wrong."""
    named, head = kind_by_name(path.name), _head(path, 16)
    kind = named if named in ("foreign", "video") else _kind_by_content(head) or named
    if kind in (None, "foreign"):
        known = "JPEG, PNG, TIFF, BMP, PGM, FITS, NumPy, HDF5, InfReC CSV, AVI, MP4 or MOV"
        raise Refused(f"this is not a format that inspectd reads, such as {known}", "unsupported")
    if kind in _EXTRAS and find_spec(_EXTRAS[kind]) is None:
        raise Refused(f"{kind.upper()} needs an extra: pip install 'inspectd[{kind}]'", "unsupported")
    if not head:
        raise Refused("the file is empty")
    if kind == "still":
        from inspectd.drivers.files import stills

        return stills.open_stack
    if kind == "tiff":
        from inspectd.drivers.files import tiff

        return tiff.open_stack
    if kind == "video":
        from inspectd.drivers.files import video

        return video.open_video
    others = {"npy": arrays.open_npy, "fits": arrays.open_fits, "hdf5": arrays.open_hdf5}
    return others.get(str(kind), infrec.open_stack)


def read(
    path: Path, settings: ReadSettings, start: Place, runs: bool = False
) -> Iterator[Picture | Damage | None]:
    """What follows `start` in a file. No fault of the file raises, and no file yields nothing."""
    place = start
    try:
        for item in (_chunks if runs else _pictures)(path, settings, start):
            place = place if item is None else item.place
            yield item
        if not place.frames:
            raise Refused("it holds no frames")
    except ImportError:  # A broken installation is no fault of the file.
        raise
    except Exception as error:
        yield damage(error, place, f"from frame {place.frames} on: " if place.frames else "")


def _pictures(path: Path, settings: ReadSettings, start: Place) -> Iterator[Picture | Damage | None]:
    with reader(path)(path, settings) as recording:
        yield from steadied(recording.pictures(start, settings.bits))


def _chunks(path: Path, settings: ReadSettings, start: Place) -> Iterator[Picture | Damage | None]:
    if (opener := reader(path)) is infrec.open_stack:
        yield from chunks(samples.sample_blocks(path, settings), CHUNK_SAMPLES, start, settings)
        return
    with opener(path, settings) as recording:
        if isinstance(recording, Stack) and recording.strip:
            yield from chunks(column_blocks(*recording.strip), CHUNK_SAMPLES, start, settings)
            return
        alone = recording.length == 1
        pictures = recording.pictures(Place() if alone else start, settings.bits)
        yield from each_a_run(pictures, start, settings, alone=alone)


def ends_early(path: Path, settings: ReadSettings) -> Generator[None, None, bool]:
    """Whether a file opens, but lacks its last frames."""
    try:
        with reader(path)(path, settings) as recording:
            return (yield from recording.ends_early())
    except Exception:  # `read` reports it.
        return False


def length(path: Path, settings: ReadSettings) -> int | None:
    """How many frames a file announces."""
    if is_single(path.name):
        return 1
    try:
        with reader(path)(path, settings) as recording:
            return recording.length
    except Exception:  # `read` makes it one gap.
        return 1


def _head(path: Path, size: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(size)


def _kind_by_content(head: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
