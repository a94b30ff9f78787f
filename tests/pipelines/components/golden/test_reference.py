import numpy as np
import pytest

from inspectd.errors import SettingsError
from inspectd.frame import Frame
from inspectd.pipelines.components import ComponentsSettings
from inspectd.pipelines.components.golden.planes import grey
from inspectd.pipelines.components.golden.reference import read
from inspectd.pipelines.components.golden.teaching import save
from tests.pipelines.components.golden.boards import PARTS, drawn, reference


@pytest.fixture
def path(tmp_path):
    save(reference(), path := tmp_path / "plätine 1.toml")
    return path


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def faults(inspection):
    return [finding.measures["part"] for finding in inspection.findings if finding.fails]


def test_a_reference_is_read_as_it_was_written_wherever_its_folder_goes(path, tmp_path_factory):
    moved = path.parent.rename(tmp_path_factory.mktemp("elsewhere") / "golden")
    again = read(moved / path.name)
    assert again.parts == reference().parts
    assert {name: part.box for name, part in again.parts.items()} == {n: p.box for n, p in PARTS.items()}
    assert np.array_equal(again.outline, reference().outline)
    assert np.array_equal(*again.photos.values(), drawn())


def test_a_name_from_a_windows_editor_reaches_the_finding_and_the_edit_changes_the_models_name(path):
    before = read(path).name
    edit(path, "resistor_1 =", '"R 1/ä" =')
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    pipeline = ComponentsSettings(reference=path).load()
    assert faults(pipeline.inspect(Frame(pixels=drawn({"resistor_1": None}), full_scale=255))) == ["R 1/ä"]
    assert pipeline.model.endswith(read(path).name) and read(path).name != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ic_1 = { label", "ic_1 = { lable", "parts.ic_1.lable: unknown key; did you mean `label`"),
        ("[102, 255, 96, 70]", "[102, 255, 96]", "parts.ic_1.box: expected"),
        ("[102, 255, 96, 70]", "[102, 255, 960, 70]", "parts.ic_1.box: it reaches beyond .* 560×420"),
        ("resistor_2 =", "resistor_1 =", r"overwrite a value \(at line"),
        (".1.png", ".2.png", "photos: cannot read .*2.png"),
    ],
)
def test_a_slip_in_an_edit_is_named(path, old, new, message):
    edit(path, old, new)
    with pytest.raises(SettingsError, match=message):
        read(path)


@pytest.mark.parametrize(
    ("name", "message"), [("none.toml", "No such file"), ("plätine 1.1.png", "TOML file")]
)
def test_a_file_that_is_no_reference_points_to_teach(path, name, message):
    with pytest.raises(SettingsError, match=f"{message}.*inspectd teach"):
        read(path.with_name(name))


def test_frames_of_any_depth_and_colour_are_judged_alike(path):
    pipeline = ComponentsSettings(reference=path).load()
    forms = [
        (lambda rgb: grey(rgb), 255),
        (lambda rgb: rgb.astype(np.uint16) * 16, 4095),
        (lambda rgb: grey(rgb).astype(np.uint16) * 257, 65535),
        (lambda rgb: rgb / 255, 1),
    ]
    for form, full_scale in forms:
        good, bad = (
            pipeline.inspect(Frame(pixels=form(drawn(changes)), full_scale=full_scale))
            for changes in ({}, {"resistor_4": None})
        )
        assert (good.verdict(1), faults(bad)) == ("pass", ["resistor_4"])
    assert pipeline.inspect(Frame(pixels=np.full((99, 99), np.nan), full_scale=1)).reason == "not_finite"


@pytest.mark.parametrize("method", ["detector", "mfie"])
def test_detecting_in_the_whole_frame_changes_the_listed_parts_and_not_the_faults(path, method):
    frame = Frame(pixels=drawn({"resistor_4": None}), full_scale=255)
    taught, detected = (
        ComponentsSettings(reference=path, method=method, detect_parts=detects).load().inspect(frame)
        for detects in (False, True)
    )
    assert faults(taught) == faults(detected) == ["resistor_4"]
    assert {finding.measures["part"] for finding in taught.findings} == set(PARTS)
    assert not any(part.measures for part in detected.findings[1:])
