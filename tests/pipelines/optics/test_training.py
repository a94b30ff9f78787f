from pathlib import Path

import numpy as np
import pytest
import torch

from inspectd import dataset
from inspectd.dataset import DatasetError, Truth
from inspectd.pipelines import optics
from inspectd.pipelines.inference.runner import ModelError, Runner
from inspectd.pipelines.optics import OpticsSettings
from inspectd.pipelines.optics.training import DETECTOR, OpticsTraining, crops, network
from inspectd.pipelines.optics.training.tiles import labelled_tiles
from inspectd.pipelines.training.weights import fold_norms, restore
from tests.pipelines.optics.pictures import shot


def labelled(folder, label="damage_site"):
    places = [(40 + 9 * n, 110 - 7 * n) for n in range(5)]
    examples = [
        (shot([(x, y, 12, 9)], size=(160, 230), seed=x), [Truth(label, (x - 6, y - 6, 12, 12))], "train")
        for x, y in places
    ]
    dataset.write(folder, examples)
    return dataset.read(folder)


def test_a_crops_mark_stays_on_its_site_however_it_is_turned(tmp_path):
    examples = [crops.prepare(sample, DETECTOR) for sample in labelled(tmp_path)]
    images, _, owners, _, boxes = crops.batch([examples], 40, DETECTOR, np.random.default_rng(0))
    assert len(boxes) > 25
    for (image, _), (left, top, right, bottom) in zip(owners, boxes * DETECTOR.stride, strict=True):
        assert images[image, 0, int(top + bottom) // 2, int(left + right) // 2] > 200


def test_an_obvious_site_gives_nine_tiles_at_each_scale_and_a_faint_one_none():
    truths = [Truth("obvious_site", (94, 94, 12, 12)), Truth("faint_site", (194, 194, 12, 12))]
    tiles = list(
        labelled_tiles(shot([(100, 100, 12, 9), (200, 200, 12, 9)]), truths, np.random.default_rng(0))
    )
    assert sum(label for _, label in tiles) == 18
    assert all((np.sort(tile, None)[-20] > 190) == label for tile, label in tiles)


@pytest.mark.parametrize(("method", "other"), [("detector", "tile-cnn"), ("tile-cnn", "detector")])
def test_a_facility_trains_a_model_that_loads_for_its_method_alone(tmp_path, method, other):
    out = tmp_path / "own.onnx"
    settings = OpticsTraining(
        method=method, steps=60, batch=4 if method == "detector" else 20, threads=1, device="cpu"
    )
    figures = settings.train([labelled(tmp_path / "set")], out)
    assert figures.get("recall", figures.get("accuracy")) > 0.9
    assert OpticsSettings(method=method, model=out).load().model.startswith("own@")
    with pytest.raises(ModelError, match=f"it is for `optics-{method}`"):
        OpticsSettings(method=other, model=out).load()


def test_training_goes_on_from_exactly_the_shipped_weights():
    shipped = Path(optics.__file__).with_name("optics-detector.onnx")
    batch = np.random.default_rng(0).integers(100, 156, (1, 3, 96, 96), np.uint8)
    restored = fold_norms(restore(network.detector(DETECTOR), shipped, batch[..., ::-1].copy()))
    restored = restored.train()(torch.from_numpy(batch)).detach().numpy()
    assert np.allclose(restored, Runner(shipped, "cpu").run(batch)[0], atol=1e-3)


def test_a_set_without_sites_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="no site to learn from"):
        OpticsTraining().train([labelled(tmp_path, "dust")], tmp_path / "own.onnx")
