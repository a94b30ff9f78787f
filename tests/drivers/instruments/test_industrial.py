import numpy as np
import pytest

from inspectd.errors import SettingsError


@pytest.mark.parametrize(
    ("name", "sent", "balanced"),
    [
        ("BayerRG8", np.tile([[50, 100], [100, 80]], (4, 4)), [100, 100, 120]),
        ("BayerGB8", np.tile([[100, 80], [50, 100]], (4, 4)), [100, 100, 120]),
        ("BayerRG12", np.tile([[3000, 1000], [1000, 800]], (4, 4)), [4095, 1000, 1200]),
        ("BGR8", np.tile([80, 100, 200], (8, 8, 1)), [255, 100, 120]),
    ],
)
def test_each_board_is_one_balanced_rgb_frame(rig, name, sent, balanced):
    rig.play([sent], name)
    rig.open("industrial", white_balance=[2, 1, 1.5]).trigger("board-1")
    (frame,) = rig.take() + rig.wait(0.03)
    assert frame.tag == "board-1" and (frame.pixels == balanced).all()


@pytest.mark.parametrize(
    ("gains", "message"),
    [([1, 1, 2], "Mono8 has no colours"), ([0.5, 1, 1], r"\[1.0, 2.0, 2.0\] is the same hue")],
)
def test_a_balance_that_cannot_be_right_is_refused(rig, gains, message):
    rig.play(np.zeros((1, 4, 4)))
    with pytest.raises(SettingsError, match=message):
        rig.open("industrial", white_balance=gains)
