"""What an evidence folder says of its frame, so that it can be reviewed after its events are gone."""

from msgspec import Struct

from inspectd.events import Finding, FrameRef, Verdict

SHEET = "frame.json"
RAW = "raw.tiff"


class Sheet(Struct, kw_only=True):
    journal: str
    """The id of the journal that numbered the acquisition."""
    station: str
    pipeline: str
    model: str | None = None
    time: str = ""
    frame: FrameRef = FrameRef(acquisition=0, id=0)
    verdict: Verdict = "fail"
    chainage_m: float | None = None
    findings: list[Finding] = []
    images: list[str] = []
    """The files of the pipeline's own pictures, in its order."""
    signal: bool = False
    """The first of them that has the frame's size shows it better than its raw values."""
