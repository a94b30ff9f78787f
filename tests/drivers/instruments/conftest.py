from tests.genicam.rig import rig  # noqa: F401
