"""Any GenICam camera, through its vendor's GenTL producer."""

from inspectd.drivers.genicam.camera import Camera, CameraSettings, GenicamSettings

__all__ = ["Camera", "CameraSettings", "GenicamSettings"]
