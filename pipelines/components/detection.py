"""The default method: propose boxes, name and trim each, and keep one for each part."""

from inspectd.pipelines.components.boxes import strongest
from inspectd.pipelines.components.naming import Namer
from inspectd.pipelines.components.proposals import Proposer
from inspectd.pipelines.components.pyramid import Pyramid
from inspectd.pipelines.inference.detector import Detection


def detect(photo: Pyramid, proposer: Proposer, namer: Namer, threshold: float) -> list[Detection]:
    """Strongest first."""
    proposals = proposer.propose(photo)
    chances, boxes = namer.look(photo, proposals.boxes)
    labels, scores = chances[:, :-1].argmax(1), chances[:, :-1].max(1)
    boxes = boxes.clip(0, (photo.width, photo.height) * 2)
    return [
        Detection(namer.info.labels[labels[n]], round(float(scores[n]), 4), tuple(boxes[n].tolist()), False)
        for n in strongest(boxes, scores, 0.3)
        if scores[n] >= threshold
    ]
