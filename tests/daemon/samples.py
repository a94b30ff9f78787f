"""Events for tests that need no station."""

from inspectd.events import Defect, Finding, FrameRef, Result

TIME = "2027-01-01T00:00:00.000000Z"
FINDING = Finding(label="spot", score=0.9, box=(1, 2, 3, 4), measures={"area_px": 12})


def result(station="a", verdict="pass", time=TIME):
    return Result(
        station=station,
        time=time,
        pipeline="test",
        frame=FrameRef(acquisition=1, id=0),
        verdict=verdict,
        reason=None,
        coverage=1.0,
        findings=[],
        model="none",
        latency_ms=1.0,
    )


def defect(station="a", time=TIME, **evidence):
    frame = FrameRef(acquisition=1, id=0)
    return Defect(
        station=station,
        time=time,
        pipeline="test",
        frame=frame,
        finding=FINDING,
        defect_id="1",
        evidence=evidence,
    )
