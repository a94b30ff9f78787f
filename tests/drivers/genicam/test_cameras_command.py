import json

import numpy as np

from inspectd.daemon.cli.cameras import cameras
from tests.genicam import replay


def test_cameras_and_their_nodes_are_listed_without_writing_any(rig, capsys):
    rig.play(np.zeros((1, 4, 8)))
    cameras(replay.producer())
    assert "REPLAY0001" in capsys.readouterr().out
    cameras(replay.producer(), nodes=True, as_json=True)
    rows = {row["node"]: row for row in json.loads(capsys.readouterr().out)}
    assert rows["Width"]["value"] == "8" and "from 0 to 48" in rows["Gain"]["allowed"]
    assert rig.writes() == []
    rig.unplugged.touch()
    cameras(replay.producer())
    assert "No GenICam camera" in capsys.readouterr().out
