import pytest

from tests.daemon.console.plant import opened


@pytest.fixture
def plant(tmp_path):
    with opened(tmp_path / "state #1?") as plant:
        yield plant
