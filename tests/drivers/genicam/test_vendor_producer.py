"""viky.cti was written by others. It sends chunk data, has no clock, and offers three cameras."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import genicam
import pytest

PROBE = """
import itertools, json, sys
from contextlib import closing
from inspectd.driver import Opening
from inspectd.errors import InspectdError
from inspectd.plugins import driver_settings

def probe(**keys):
    try:
        settings = driver_settings({"type": "genicam", "producer": sys.argv[1], **keys})
        with closing(settings.open(Opening())) as camera:
            frames = list(itertools.islice(filter(None, camera.frames()), 4))
    except InspectdError as error:
        return str(error)
    return {
        "shape": frames[0].pixels.shape,
        "colour": frames[0].pixels.std(axis=(0, 1)).round().tolist(),
        "moves": bool((frames[0].pixels != frames[-1].pixels).any()),
        "seconds": frames[-1].media_s - frames[0].media_s,
    }

print(json.dumps({
    "unnamed": probe(),
    "red": probe(serial=0),
    "blue": probe(serial="2"),
    "mono": probe(serial="1", nodes={"PixelFormat": "Mono8", "Width": 320}),
    "wrong": probe(serial="1", nodes={"PixelFormat": "Mono12"}),
    "gendc": probe(serial="1", nodes={"GenDCStreamingMode": "On"}),
}))
"""


@pytest.fixture(scope="module")
def seen():
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode
    ):
        pytest.skip("a vendor's producer is loaded only without a network, and `unshare -rn` fails here")
    viky = Path(genicam.__file__).with_name("viky.cti")
    command = ["unshare", "-rn", sys.executable, "-c", PROBE, viky]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_one_of_several_cameras_must_be_named(seen):
    assert "serial: this key is required" in seen["unnamed"]
    assert all(f"serial {n}" in seen["unnamed"] for n in range(3))


def test_frames_with_chunk_data_arrive_in_the_right_colours(seen):
    assert seen["red"]["shape"] == [400, 400, 3] and seen["red"]["moves"]
    assert seen["red"]["colour"] == seen["blue"]["colour"][::-1] != seen["blue"]["colour"]
    assert seen["red"]["seconds"] > 0


def test_nodes_take_effect(seen):
    assert seen["mono"]["shape"] == [400, 320]
    assert "expected one of: Mono8, RGBa8" in seen["wrong"]


def test_a_payload_that_is_no_plain_image_is_refused(seen):
    assert "not single images" in seen["gendc"]
