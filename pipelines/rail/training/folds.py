"""Parts a data set for cross-validation."""

from collections import Counter
from collections.abc import Sequence

from inspectd.dataset import Sample


def held_groups(samples: Sequence[Sample], folds: int) -> list[set[str]]:
    """The groups that each fold holds back: those marked `validation`, or else equal shares of them all.

    A group of over half the frames is never held back, since too little would be left to learn from.
    """
    if marked := {sample.group for sample in samples if sample.split == "validation"}:
        return [marked] if any(sample.group not in marked for sample in samples) else []
    sizes = Counter(sample.group for sample in samples)
    parts: list[set[str]] = [set() for _ in range(folds)]
    for group, size in sizes.most_common():
        if size <= len(samples) / 2:
            min(parts, key=lambda part: sum(sizes[held] for held in part)).add(group)
    return [part for part in parts if part]
