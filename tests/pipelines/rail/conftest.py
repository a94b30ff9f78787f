import pytest

from inspectd.frame import Frame
from inspectd.pipelines.rail import RailSettings


@pytest.fixture(scope="session")
def inspect():
    pipeline = RailSettings(device="cpu").load()
    return lambda pixels, full_scale=255: pipeline.inspect(Frame(pixels=pixels, full_scale=full_scale))
