"""A colour area camera that takes one frame of each board."""

from typing import Annotated

from msgspec import Meta

from inspectd.driver import Driver, Opening
from inspectd.drivers.genicam import GenicamSettings

Gain = Annotated[float, Meta(gt=0, le=16)]


class IndustrialSettings(GenicamSettings, frozen=True, kw_only=True):
    """A colour camera, with a trigger for each board."""

    trigger: str | None = "Software"
    """`Software`, an input such as `Line0`, or `Off` to run freely."""
    white_balance: tuple[Gain, Gain, Gain] | None = None
    """Gains for red, green and blue, each 1 or more, that make a grey card grey."""

    def __post_init__(self) -> None:
        if self.white_balance and (least := min(self.white_balance)) < 1:
            scaled = [round(gain / least, 3) for gain in self.white_balance]
            raise ValueError(
                f"a `white_balance` gain under 1 would hide saturation; {scaled} is the same hue"
            )

    def open(self, opening: Opening) -> Driver:
        return self.camera(self.white_balance)
