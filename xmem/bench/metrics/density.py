"""The paper's two analyses of a context, whose blocks are its lines."""

from collections.abc import Callable
from statistics import fmean

from xmem.text import terms


def density_scores(context: str, gold: str, count_tokens: Callable[[str], int]) -> dict[str, float]:
    """Evidence density: the share of blocks that hold 1, 2 or more of the answer's content words.

    Coverage cost: the blocks and tokens, from the top, that it takes to hold them all. It is given
    only where the context does hold them all, and `covered` tells how often that is.
    """
    wanted = set(terms(gold))
    blocks = [line for line in context.split("\n") if line.strip()]
    if not wanted:
        return {}
    if not blocks:
        return {"covered": 0.0}
    hits = [wanted.intersection(terms(block)) for block in blocks]
    scores = {
        "density_1": fmean(len(hit) == 1 for hit in hits),
        "density_2": fmean(len(hit) == 2 for hit in hits),
        "density_more": fmean(len(hit) > 2 for hit in hits),
    }
    for count, hit in enumerate(hits, 1):
        wanted = wanted - hit
        if not wanted:
            tokens = count_tokens("\n".join(blocks[:count]))
            return scores | {"covered": 1.0, "coverage_blocks": count, "coverage_tokens": tokens}
    return scores | {"covered": 0.0}
