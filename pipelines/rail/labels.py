"""What the labels of a rail data set mean. Any label that is not named here is a kind of defect."""

from inspectd.pipelines.evaluation import Evaluator

LABELS = ("defect", "joint", "dirt")
HARMLESS = {"joint": "joint", "gap": "joint", "dirt": "dirt", "stain": "dirt"}
DOUBTFUL = frozenset({"unknown"})

EVALUATOR = Evaluator(harmless=frozenset(HARMLESS), doubtful=DOUBTFUL)


def label_index(name: str) -> int | None:
    return None if name in DOUBTFUL else LABELS.index(HARMLESS.get(name, "defect"))
