import pytest

from benchmarks.learning import loop


@pytest.mark.realdata
def test_reviews_of_real_rail_give_a_better_model_and_a_reload_runs_it(data, tmp_path):
    new, named = loop(data / "rsdds-type2", tmp_path, ["steps=200", "folds=2", "rehearse=30", "threads=1"])
    old = new["against"]
    assert named == [old["model"], new["model"]]
    assert (new["split"], new["frames"]) == ("test", 24)
    assert new["average_precision"] > old["average_precision"]
