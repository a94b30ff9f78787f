"""Annotated pictures. They are drawn where the pixels are, and named once their turn has come."""

import secrets
import shutil
from collections import Counter
from pathlib import Path

from inspectd.events import Verdict
from inspectd.frame import Frame
from inspectd.pipeline import Inspection


def draw(drafts: Path, frame: Frame, inspection: Inspection, verdict: Verdict) -> dict[str, str]:
    from inspectd.daemon import overlay

    pictures = {"overlay": overlay.annotated(frame, inspection, verdict)}
    pictures |= {kind: picture() for kind, picture in inspection.images.items()}
    names = {kind: secrets.token_hex() for kind in pictures}
    for kind, picture in pictures.items():
        (drafts / names[kind]).write_bytes(overlay.encode(picture, ".png"))
    return names


class Overlays:
    """Keeps NAME.overlay.png for each frame, and the pipeline's own pictures beside it."""

    def __init__(self, folder: Path) -> None:
        self.drafts = folder.absolute() / f".drafts-{secrets.token_hex(4)}"
        self.drafts.mkdir(parents=True)
        self._used: Counter[str] = Counter()

    def keep(self, source: str | None, pictures: dict[str, str]) -> None:
        stem = Path(source or "frame").stem[:60].replace(".", "_")
        name = f"{stem}.{self._used[stem]:06d}" if self._used[stem] else stem
        self._used[stem] += 1
        for kind, draft in pictures.items():
            (self.drafts / draft).replace(self.drafts.with_name(f"{name}.{kind}.png"))

    def close(self) -> None:
        shutil.rmtree(self.drafts, ignore_errors=True)  # A cluster's worker may still be drawing.
