import pytest
from PIL import ExifTags, Image

from inspectd import dataset
from inspectd.dataset import DatasetError, Truth

LINE = "1 0.3 0.5 0.2 0.4\n"
PIT = Truth("pit", (20, 15, 20, 20))
CLASSES = "Dirt\nPit\n"
YAML = "names: [dirt, pit]\n"


def laid_out(folder, files):
    """An image is given as None."""
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("L", (100, 50)).save(path)
        else:
            path.write_bytes(text.encode())
    return folder


def read(folder, files, name=""):
    return {s.path.stem: (s.split, s.truths) for s in dataset.read(laid_out(folder, files) / name)}


TOOLS = {
    "Ultralytics": {
        "data.yaml": "path: /old\ntrain: images/train\nval: images/val # held\nnames:\n  0: dirt\n  1: pit",
        "images/train/a.png": None,
        "images/val/b.png": None,
        "labels/train/a.txt": LINE,
        "labels/train.cache": "x",
        "runs/detect/train/results.png": None,
        "runs/detect/train/args.yaml": "name: train",
    },
    "Roboflow": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\n" + YAML,
        "README.roboflow.txt": "Exported",
        "train/images/a.jpg": None,
        "train/labels/a.txt": LINE,
        "valid/images/b.jpg": None,
        "valid/labels/b.txt": "",
    },
    "CVAT": {
        "obj.names": CLASSES,
        "train.txt": "data/obj_train_data/a.PNG\n",
        "obj_train_data/a.PNG": None,
        "obj_train_data/a.txt": LINE,
        "obj_Validation_data/b.png": None,
        "obj_Validation_data/b.txt": "\n",
    },
    "lists": {
        "set.yml": "train: [lists/one.txt]\nval: lists\\two.txt\nnames:\n- dirt\n- pit\n",
        "lists/one.txt": "./images/a.png\n",
        "lists/two.txt": "C:\\set\\images\\b.png\r\n",
        "images/a.png": None,
        "images/b.png": None,
        "labels/a.txt": LINE,
    },
    "zipped on a Mac": {
        "set/classes.txt": CLASSES,
        "set/Train/Images/a.tif": None,
        "set/Train/Labels/a.txt": LINE,
        "set/Test/Images/b.png": None,
        "__MACOSX/set/classes.txt": "junk",
        "set/Train/Images/._a.tif": "junk",
    },
}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tools_layout_reads_alike_and_its_one_held_part_is_the_test_split(tmp_path, tool):
    assert read(tmp_path, TOOLS[tool]) == {"a": ("train", [PIT]), "b": ("test", [])}


def test_the_yaml_file_may_be_named_in_place_of_its_folder(tmp_path):
    files = TOOLS["Roboflow"] | {"test/images/c.jpg": None, "other.yaml": YAML}
    assert [split for split, _ in read(tmp_path, files, "data.yaml").values()] == [
        "test",
        "train",
        "validation",
    ]
    with pytest.raises(DatasetError, match="name the one to read"):
        dataset.read(tmp_path)


def test_a_yaml_file_that_lies_elsewhere_leads_to_its_set(tmp_path):
    files = {"set/a.png": None, "set/a.txt": LINE, "project/set.yaml": "path: ../set\ntrain: .\n" + YAML}
    assert read(tmp_path, files, "project/set.yaml")["a"][1] == [PIT]


def test_what_the_yaml_lists_for_training_is_not_held_back(tmp_path):
    files = {"data.yaml": "train: images\nval: images\n" + YAML, "images/a.png": None, "labels/a.txt": LINE}
    assert read(tmp_path, files) == {"a": ("train", [PIT])}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1 0.300000 0.500000 0.200000 0.400000\r\n\r\n",
        "  1.0\t0,3 0,5  0,2 0,4",
        "1 3e-1 .5 0.2 0.4 0.87\n" + LINE,
        "1 0.2 0.3 0.4 0.5 0.25 0.7",
        "1 0.3 0.3 0.4 0.5 0.3 0.7 0.2 0.5",
    ],
)
def test_boxes_and_polygons_beside_their_images_read_alike(tmp_path, text):
    assert read(tmp_path, {"classes.txt": CLASSES, "a.png": None, "a.txt": text}) == {"a": (None, [PIT])}


def test_keypoints_are_not_taken_for_a_polygon(tmp_path):
    files = {"data.yaml": YAML + "kpt_shape: [1, 2]", "a.png": None, "a.txt": "1 0.3 0.5 0.2 0.4 0.9 0.9"}
    assert read(tmp_path, files)["a"][1] == [PIT]


def test_a_box_is_cut_at_the_edge_and_a_lone_class_needs_no_name(tmp_path):
    truths = read(tmp_path, {"a.png": None, "a.txt": "0 1 0 0.2 0.4\n0 0.5 0.5 0.001 0.001"})["a"][1]
    assert truths == [Truth("defect", (90, 0, 10, 10)), Truth("defect", (50, 25, 1, 1))]


def test_boxes_lie_on_a_photo_as_it_is_shown(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("L", (50, 100)).save(tmp_path / "a.jpg", exif=exif)
    (sample,) = dataset.read(laid_out(tmp_path, {"classes.txt": CLASSES, "a.txt": LINE}))
    assert (sample.frame().pixels.shape, sample.truths) == ((50, 100), [PIT])


def test_augmented_copies_of_one_image_are_one_group(tmp_path):
    names = [f"a_jpg.rf.{digit * 32}" for digit in "01"] + ["b"]
    files = {f"{name}.{kind}": text for name in names for kind, text in (("jpg", None), ("txt", ""))}
    first, second, third = (sample.group for sample in dataset.read(laid_out(tmp_path, files)))
    assert first == second != third


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "1 30 25 20 20"}, r"a\.txt, line 1: expected shares .* not pixels"),
        ({"a.txt": "\n2 0.3 0.5 0.2 0.4"}, "line 2: expected one of the class numbers 0, 1, got `2`"),
        ({"a.txt": "1 0.3 0.5 0.2"}, "expected a class, then centre x"),
        ({"a.txt": "1 0.3 0.5 0 0.4"}, "the box is empty"),
        ({"a.txt": "1 0.3 nan 0.2 0.4"}, "expected shares"),
        ({"a.txt": "1 0.3 half 0.2 0.4"}, "expected numbers"),
        ({"classes.txt": ""}, "class `1` has no name; add a classes.txt"),
        ({"labels/classes.txt": "pit\ndirt"}, "list different classes"),
        ({"labels/a.txt": LINE}, "label the same image"),
        ({"b.png": None, "b.png.txt": LINE}, r"b\.png\.txt has no image, and .*b\.png has no labels"),
        ({"data.yaml": "names: [pit"}, "not YAML"),
        ({"data.yaml": "names: pit"}, "expected `names` to be a list"),
        ({"a.png": "text"}, r"a\.png: cannot be read"),
    ],
)
def test_a_mistake_is_named(tmp_path, files, message):
    with pytest.raises(DatasetError, match=message):
        read(tmp_path, {"classes.txt": CLASSES, "a.png": None, "a.txt": LINE} | files)


@pytest.mark.parametrize(
    ("names", "text"), [("classes.txt", CLASSES), ("obj.names", CLASSES), ("data.yaml", YAML)]
)
def test_an_export_without_its_images_says_so(tmp_path, names, text):
    with pytest.raises(DatasetError, match="may leave the images out"):
        read(tmp_path, {names: text, "labels/a.txt": LINE})
