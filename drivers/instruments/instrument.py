"""What an instrument leaves to its source."""

from inspectd.driver import Driver


class Instrument(Driver):
    """A driver that works on the frames of another."""

    def __init__(self, source: Driver) -> None:
        self.source = source
        self.description, self.live, self.total = source.description, source.live, source.total

    def trigger(self, tag: str) -> None:
        self.source.trigger(tag)

    def readings(self) -> dict[str, float]:
        return self.source.readings()

    def close(self) -> None:
        self.source.close()
