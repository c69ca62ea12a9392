"""The best items of a level, from all the spaces of a handle. It ends before Stage I."""

from dataclasses import replace

from xmem.nodes import Level
from xmem.results import Item
from xmem.retrieval.features import find_candidates
from xmem.retrieval.filters import FilteredTree
from xmem.retrieval.parts import ReadParts
from xmem.retrieval.query import ParsedQuery, Trees, parse
from xmem.retrieval.ranking import OF_PASSAGES, Ranking, rank
from xmem.retrieval.request import ReadRequest
from xmem.retrieval.widening import scopes
from xmem.tree.vectors import top_k

_PART_CHARS = 200


def search(
    trees: Trees, request: ReadRequest, parts: ReadParts, level: Level, k: int
) -> list[Item]:
    """What lies inside the filter comes first."""
    settings, reranker = parts.settings.ranking, parts.reranker
    query = parse(request, trees, parts.embedder, settings.pool)
    wanted = max(k, settings.rerank) if reranker else k
    found: dict[str, Item] = {}
    for scope in scopes(trees, request, query, parts):
        if len(found) >= k:
            break
        best = [each for view in scope.views for each in _best(view, query, parts, level, wanted)]
        best = sorted(best, key=lambda each: -(each.score or 0))[:wanted]
        if reranker and best:
            second = reranker.score(query.text, [each.attributed for each in best])
            best = [replace(best[at], score=float(second[at])) for at in top_k(second, len(best))]
        for each in best:
            found.setdefault(each.id, replace(each, widened=True) if scope.is_widened else each)
    return list(found.values())[:k]


def _best(
    view: FilteredTree, query: ParsedQuery, parts: ReadParts, level: Level, k: int
) -> list[Item]:
    settings = parts.settings.ranking
    pool = settings.pool
    while True:
        found = find_candidates(view, query, pool, for_passages=level in OF_PASSAGES)
        ranking = rank(view, query, found, parts.ranker, settings)
        scores = ranking.at(level, view.tree, k)
        # Many candidates may lie in a few episodes, themes or long messages. A filter that let
        # through fewer passages than the pool has no more to give.
        if len(scores) >= k or pool > len(ranking.passages):
            break
        pool = max(pool * 4, k)
    return [replace(_item(view, ranking, level, key), score=score) for key, score in scores.items()]


def _item(view: FilteredTree, ranking: Ranking, level: Level, key: int) -> Item:
    """An episode or theme that a filter cuts through shows only its part inside."""
    tree, request = view.tree, view.request
    whole = view.item(level, ranking.wordings[key] if level == "semantic" else key)
    is_filtered = request.as_of or request.is_of_part or request.category
    if not is_filtered or level in ("message", "semantic"):
        return whole
    if level == "episode":
        keys = tree.log.episodes[key].messages
        seen = [each for each in keys if any(map(view.sees_passage, tree.log.passages_of[each]))]
        parts = [view.item("message", each) for each in seen]
    else:
        rows = map(view.seen_wording, tree.themes[key].semantics)
        parts = [view.item("semantic", row) for row in rows if row]
    sources = tuple(dict.fromkeys(source for part in parts for source in part.sources))
    if set(sources) == set(whole.sources):
        return whole
    last = min(parts, key=lambda part: part.age_days)
    return replace(
        whole,
        text=" ".join(part.attributed[:_PART_CHARS] for part in parts),
        time=parts[0].time if level == "episode" else last.time,
        sources=sources,
        children=tuple(part.id for part in parts),
        age_days=last.age_days,
    )
