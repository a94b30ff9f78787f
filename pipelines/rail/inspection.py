"""What both rail methods do between finding the head and judging it: decide what can be judged at all."""

from abc import abstractmethod
from collections.abc import Sequence

from inspectd.events import Finding
from inspectd.frame import Frame
from inspectd.pipeline import Inspection
from inspectd.pipelines.inference.model import ModelPipeline
from inspectd.pipelines.inference.runner import Runner
from inspectd.pipelines.rail.head import Head
from inspectd.pipelines.rail.quality import Stretch, unjudgeable
from inspectd.pipelines.rail.strip import Strip, mapped, rectify
from inspectd.pipelines.rail.tracking.grain import grain


class RailMethod(ModelPipeline):
    def __init__(self, runner: Runner, strip_width: int, min_coverage: float) -> None:
        super().__init__(runner)
        self._strip_width, self._min_coverage = strip_width, min_coverage

    @abstractmethod
    def head(self, frame: Frame) -> Head | str:
        """The head, or the reason why there is none."""

    @abstractmethod
    def findings(self, frame: Frame, head: Head, strip: Strip, hidden: Sequence[Stretch]) -> list[Finding]:
        """What lies on the strip, outside its `hidden` stretches."""

    def inspect(self, frame: Frame) -> Inspection:
        head = self.head(frame)
        if isinstance(head, str):
            height, width = frame.pixels.shape[:2]
            return Inspection(coverage=0, reason=head, unjudged=[(0, 0, width, height)])

        strip = rectify(frame, head, self._strip_width)
        length, width = strip.pixels.shape
        stretches = unjudgeable(strip)
        coverage = 1 - sum(end - start for start, end, _ in stretches) / length
        # The rim of a shadow looks like a defect, but it is hidden only in a frame that cannot pass anyway.
        hidden = stretches if coverage < self._min_coverage else []
        return Inspection(
            coverage=round(coverage, 4),
            reason=max(stretches, key=lambda s: s.end - s.start).reason if stretches else None,
            findings=self.findings(frame, head, strip, hidden) if coverage else [],
            unjudged=[strip.box((0, start, width, end)) for start, end, _ in stretches],
            outline=[(x, y) for x, y in mapped((0, 0, 1, 1), head.to_frame()).round(1).tolist()],
            images={"strip": lambda: strip.pixels},
            trace=grain(strip.pixels),
        )
