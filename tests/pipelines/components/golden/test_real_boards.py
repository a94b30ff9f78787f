import numpy as np
import pytest

from benchmarks.golden import photos, planted, repeated

pytestmark = pytest.mark.realdata


def no_parts(rgb, truths):
    return []


def test_planted_faults_are_found_on_real_boards_with_no_help_from_the_detector(data):
    score = planted(photos(data / "pcb-wacv", "test"), no_parts, 1, np.random.default_rng(1))
    lost = score.kinds["inpainted"] + score.kinds["bare board pasted"]
    assert score.good == {"pass": 10} and score.faulty == {"fail": 10}
    assert lost["found"] == lost["planted"] >= 5


def test_real_repeated_photos_of_a_good_board_do_not_fail(data):
    shots = list(photos(data / "pcb-modules", "train"))
    score = repeated(shots, no_parts, 2, np.random.default_rng(1), count=3)
    assert score.good["fail"] == 0 and score.good["pass"] > 0
