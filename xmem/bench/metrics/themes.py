"""How well a memory's themes group its semantics by topic.

These are scores of a memory and not of a question. The run measures them once, and records them
with the conversation's first question, so that a mean and its interval are over conversations.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from statistics import harmonic_mean

from xmem.bench.metrics.base import Result, share


@share("Theme quality", "themes")
def theme_quality(result: Result) -> float | None:
    """B-cubed F: 2PR / (P + R), where P is `theme_precision` and R is `theme_recall`."""
    return result.record["scores"].get("theme_quality")


@share("Theme precision", "themes")
def theme_precision(result: Result) -> float | None:
    """The mean over semantics of |its theme ∩ its topic| / |its theme|."""
    return result.record["scores"].get("theme_precision")


@share("Theme recall", "themes")
def theme_recall(result: Result) -> float | None:
    """The mean over semantics of |its theme ∩ its topic| / |its topic|."""
    return result.record["scores"].get("theme_recall")


@share("Themes of one", "themes", better="lower")
def themes_of_one(result: Result) -> float | None:
    """The themes that have one semantic / all themes."""
    return result.record["scores"].get("themes_of_one")


NEED_TOPICS = (theme_quality, theme_precision, theme_recall)
METRICS = (*NEED_TOPICS, themes_of_one)


def theme_scores(
    groups: Sequence[Sequence[str]], topics: Mapping[str, str] | None
) -> dict[str, float]:
    """A group has a message id for each of its semantics, and `topics` are by message id."""
    sizes = [len(group) for group in groups if group]
    scores = {themes_of_one.name: sizes.count(1) / len(sizes)} if sizes else {}
    if topics is None:
        return scores
    precision, recall = b_cubed([[topics[id] for id in group] for group in groups])
    return scores | {
        theme_quality.name: harmonic_mean([precision, recall]),
        theme_precision.name: precision,
        theme_recall.name: recall,
    }


def b_cubed(groups: Sequence[Sequence[Hashable]]) -> tuple[float, float]:
    """Mean precision and mean recall over the items, each given as its label. With none, both 0.

    >>> b_cubed([["tea", "tea", "bees", "bees"]])
    (0.5, 1.0)
    """
    totals = Counter(label for group in groups for label in group)
    precision = recall = 0.0
    for group in groups:
        for label, shared in Counter(group).items():
            precision += shared * shared / len(group)
            recall += shared * shared / totals[label]
    count = max(totals.total(), 1)
    return precision / count, recall / count
