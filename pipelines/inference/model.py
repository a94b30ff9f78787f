"""What every pipeline with a model shares: its settings, and its name in events."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from inspectd.pipeline import Pipeline, PipelineSettings
from inspectd.pipelines.inference.runner import Device, ModelError, Runner, Session


class ModelSettings(PipelineSettings, frozen=True, kw_only=True):
    """The settings of a pipeline that runs a model."""

    model: Path | None = None
    """An ONNX file from `inspectd train`, in place of the shipped one."""
    device: Device = "auto"
    """Where the model runs: `auto` takes CUDA where it works, and `cuda` fails where it does not."""
    threads: Annotated[int, Meta(ge=1, le=256)] = 1
    """The CPU threads that the model uses for one frame."""
    threshold: Annotated[float, Meta(gt=0, lt=1)] | None = None
    """The score from which a defect is reported, in place of the model's own."""

    def runner(self, pipeline: str, shipped: Path) -> Runner:
        """Load `model`, or else the `shipped` file, and check that it was trained for `pipeline`."""
        return trained_for(pipeline, Runner(self.model or shipped, self.device, self.threads))


def trained_for(pipeline: str, runner: Runner) -> Runner:
    if runner.info.pipeline != pipeline:
        raise ModelError(f"model {runner.path}: it is for `{runner.info.pipeline}`, not for `{pipeline}`")
    return runner


class ModelPipeline(Pipeline):
    """A pipeline that reports its runner's model and provider."""

    def __init__(self, runner: Session) -> None:
        self.model = runner.name
        self.provider = runner.provider
        self.fallback = runner.fallback
