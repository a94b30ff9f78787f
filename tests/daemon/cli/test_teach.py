import itertools
import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from inspectd.daemon.cli import app
from inspectd.drivers.simulator.components import ComponentsScene
from inspectd.errors import InspectdError
from inspectd.pipelines.components import ComponentsSettings
from inspectd.pipelines.components.golden.board import Board
from inspectd.pipelines.components.golden.judgement import judge
from inspectd.pipelines.components.golden.teaching import taught
from inspectd.pipelines.components.inspection import listed_parts
from tests.pipelines.components.golden.boards import drawn


def run(*words):
    return CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)


def saved(folder, images):
    folder.mkdir()
    for n, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{n}.png", compress_level=0)
    return folder


@pytest.fixture(scope="module")
def line():
    """Three good simulated boards, and one that lacks a part."""
    return [frame for frame, _ in itertools.islice(ComponentsScene(width=900, height=680).frames(0), 4)]


def test_a_taught_board_passes_its_like_and_fails_one_that_lacks_a_part(tmp_path, line):
    good, new = (
        saved(tmp_path / n, [f.pixels for f in part]) for n, part in (("a", line[:2]), ("b", line[2:]))
    )
    result = run("teach", good, "--out", out := tmp_path / "golden/board.toml")
    assert "resistor" in result.stdout and not result.stderr
    assert {path.name for path in out.parent.iterdir()} == {
        "board.toml",
        "board.1.png",
        "board.2.png",
        "board.parts.jpg",
    }
    lines = run("inspect", "components", new, "--set", f"reference={out}", "--json").stdout.splitlines()
    events = [json.loads(text) for text in lines]
    assert [event.get("verdict", "defect") for event in events] == ["pass", "fail", "defect"]


def test_without_a_reference_parts_are_listed_and_nothing_passes(line):
    inspection = ComponentsSettings().load().inspect(line[0])
    assert (inspection.verdict(0.01), inspection.reason) == ("not_inspectable", "no_reference")
    assert {"resistor", "capacitor"} <= {finding.label for finding in inspection.findings}


def test_a_bad_board_among_the_good_ones_is_pointed_out(tmp_path):
    photos = saved(tmp_path / "photos", [drawn(), drawn({"capacitor_2": None})])
    assert (
        "photo 2 (1.png) differs from photo 1 (0.png)"
        in run("teach", photos, "--out", tmp_path / "b.toml").stderr
    )


def test_a_photo_of_another_board_is_left_out_with_a_warning(tmp_path):
    photos = saved(tmp_path / "photos", [drawn(), drawn(design=1)])
    assert "photo 2 (1.png) is left out" in run("teach", photos, "--out", tmp_path / "b.toml").stderr
    assert 'photos = ["b.1.png"]' in (tmp_path / "b.toml").read_text()


def test_an_edited_reference_is_replaced_only_by_force(tmp_path):
    photos, out = saved(tmp_path / "photos", [drawn()]), tmp_path / "board.toml"
    out.write_text("# edited")
    with pytest.raises(InspectdError, match="--force"):
        run("teach", photos, "--out", out)
    assert out.read_text() == "# edited"
    run("teach", photos, "--out", out, "--force")
    assert "[parts]" in out.read_text()


def test_the_outline_of_a_dark_board_takes_in_its_bare_corners():
    frame, _ = next(ComponentsScene().frames(1))
    assert len(taught({"good": frame.pixels}, []).outline) == 4


def test_a_users_photo_is_not_written_over(tmp_path):
    photos = saved(tmp_path / "photos", [drawn()])
    (photos / "0.png").rename(photos / "board.1.png")
    with pytest.raises(InspectdError, match=r"would replace .*board\.1\.png"):
        run("teach", photos, "--out", photos / "board.toml")
    with pytest.raises(InspectdError, match="is a TOML file"):
        run("teach", photos, "--out", photos / "board.1.png", "--force")


def test_teaching_a_references_folder_again_passes_over_its_annotated_picture(tmp_path):
    run("teach", saved(tmp_path / "photos", [drawn()]), "--out", out := tmp_path / "golden/b.toml")
    assert not run("teach", out.parent, "--out", out, "--force").stderr
    assert 'photos = ["b.1.png"]' in out.read_text()


@pytest.mark.parametrize("lists_parts", [True, False])
def test_the_demonstrations_first_fault_is_a_missing_part_whether_or_not_it_was_detected(lists_parts):
    good, _, _, bad = (frame.pixels for frame, _ in itertools.islice(ComponentsScene().frames(1), 4))
    settings = ComponentsSettings()
    reference = taught({"good": good}, listed_parts(settings.part_finder(), good) if lists_parts else [])
    (fault,) = judge(Board(reference, settings.tolerances, settings.namer()), bad).findings
    assert (fault.label, bool(fault.measures["part"])) == ("missing_part", lists_parts)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (lambda: [np.full((300, 400), 90, np.uint8)], "shows no board"),
        (lambda: [np.zeros((64, 64), np.uint8)] * 13, "at most 12 photos"),
    ],
)
def test_photos_that_make_no_reference_are_refused_and_nothing_is_written(tmp_path, images, message):
    with pytest.raises(InspectdError, match=message):
        run("teach", saved(tmp_path / "photos", images()), "--out", tmp_path / "golden/board.toml")
    assert not (tmp_path / "golden").exists()
