"""Finds lost frames by the camera's own counter."""

from inspectd.errors import SourceError


class FrameIds:
    """Cameras start counting at 0, at 1 or anywhere, so the count starts at the first whole frame."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._passed_over = 0

    def pass_over(self) -> None:
        """Count an incomplete frame, whose id may be among the bytes that are missing."""
        self._passed_over += 1

    def skipped_before(self, frame_id: int) -> int:
        """How many frames never arrived, even in part, between the last whole frame and this one."""
        last, known = self._last, self._passed_over
        self._last, self._passed_over = frame_id, 0
        if last is None:
            return 0
        step = frame_id - last
        if step < 0:
            period = 1 << 16 if last < 1 << 16 else 1 << 32
            # GigE Vision's 16-bit ids go from 65535 to 1.
            step += period - (period == 1 << 16 and frame_id > 0)
            if not 0 < step < period // 2:
                raise SourceError(f"the camera's frame id went back from {last} to {frame_id}")
        return max(step - 1 - known, 0)
