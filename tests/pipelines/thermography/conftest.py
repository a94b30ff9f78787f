import pytest

from inspectd.pipelines.thermography import ThermographySettings


@pytest.fixture(scope="session")
def pipeline():
    return ThermographySettings(device="cpu").load()
