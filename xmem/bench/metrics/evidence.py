"""How much of the evidence a system found, and how densely its context holds the answer."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import accumulate
from statistics import fmean

from xmem.bench.metrics.base import Metric, Result, cost, share
from xmem.bench.systems.blocks import Block, is_excerpted
from xmem.nodes import Message
from xmem.text import terms

CUTOFFS = (5, 10, 20)
BUDGETS = (250, 500, 2000)
# Enough of a ranking to fill the largest budget with short turns.
DEPTH = 200


@share("Recall, cited", "retrieval context csv")
def recall_cited(result: Result) -> float | None:
    """|evidence ∩ cited| / |evidence|. A message is cited if its whole text is in the context, or
    a fact, summary or excerpt there stands on it."""
    return _recall(result, [*_quoted(result), *result.sources]) if result.has_context else None


@share("Recall, excerpted", "retrieval context")
def recall_excerpted(result: Result) -> float | None:
    """|evidence ∩ cited ∩ excerpted| / |evidence|. A message is excerpted if the context holds four
    of its words in a row, whatever their case and punctuation, or all of a shorter one."""
    if not result.has_context:
        return None
    cited = {*_quoted(result), *result.sources}.intersection(result.evidence)
    return _recall(
        result, [id for id in cited if is_excerpted(result.messages[id], result.context)]
    )


@share("Recall, in context", "retrieval context")
def recall_in_context(result: Result) -> float | None:
    """|evidence ∩ quoted| / |evidence|. A message is quoted if its whole text is in the context,
    as said or with its dates resolved."""
    return _recall(result, _quoted(result)) if result.has_context else None


@share("Session recall, cited", "context")
def session_recall_cited(result: Result) -> float | None:
    """The evidence's sessions that have a cited message / the evidence's sessions."""
    cited = [*_quoted(result), *result.sources]
    return _recall(result, cited, by_session=True) if result.has_context else None


def recall_at(k: int, by_session: bool = False) -> Metric:
    def score(result: Result) -> float | None:
        """|evidence ∩ top k| / |evidence|, over messages or over their sessions."""
        ranking = result.ranking
        return None if ranking is None else _recall(result, list(ranking)[:k], by_session)

    return _of_ranking(score, f"at_{k}", f"at {k}", by_session, is_main=k == max(CUTOFFS))


def recall_within(budget: int, by_session: bool = False) -> Metric:
    def score(result: Result) -> float | None:
        """|evidence ∩ top| / |evidence|, where the top ends at the first message that doesn't
        fit the budget of tokens."""
        if (ranking := result.ranking) is None:
            return None
        fitting = sum(spent <= budget for spent in accumulate(ranking.values()))
        return _recall(result, list(ranking)[:fitting], by_session)

    return _of_ranking(score, f"within_{budget}", f"in {budget:,} tokens", by_session)


@share("1 word", "density", better=None)
def density_1(result: Result) -> float | None:
    """The context's lines that hold exactly one of the answer's content words / all lines."""
    return _density(result, lambda hits: hits == 1)


@share("2 words", "density", better=None)
def density_2(result: Result) -> float | None:
    """The context's lines that hold exactly two of the answer's content words / all lines."""
    return _density(result, lambda hits: hits == 2)


@share("More words", "density")
def density_more(result: Result) -> float | None:
    """The context's lines that hold three or more of the answer's content words / all lines."""
    return _density(result, lambda hits: hits > 2)


@share("Covered", "density")
def covered(result: Result) -> float | None:
    """1 if the context holds all of the answer's content words, and else 0."""
    return bool(_cover(result)) if _wanted(result) else None


@cost("Blocks to cover", "density", decimals=1)
def coverage_blocks(result: Result) -> float | None:
    """The least n such that the first n lines hold all of those words, if there is one."""
    return len(_cover(result)) or None


@cost("Tokens to cover", "density")
def coverage_tokens(result: Result) -> float | None:
    """The tokens in the first `coverage_blocks` lines."""
    return result.count_tokens("\n".join(lines)) if (lines := _cover(result)) else None


def _of_ranking(
    score: Callable[[Result], float | None],
    name: str,
    where: str,
    by_session: bool,
    is_main: bool = False,
) -> Metric:
    if by_session:
        return share(f"Session recall {where}", "sessions", name=f"session_recall_{name}")(score)
    shown_in = "ranking retrieval" if is_main else "ranking"
    return share(f"Recall {where}", shown_in, name=f"recall_{name}")(score)


def _recall(result: Result, found: Iterable[str], by_session: bool = False) -> float | None:
    if not result.evidence:
        return None
    known = result.messages
    wanted, got = (
        {known[key].session if by_session else key for key in ids if key in known}
        for ids in (result.evidence, found)
    )
    return len(wanted & got) / len(wanted)


def _quoted(result: Result) -> list[str]:
    flat = " ".join(result.context.split())
    return [each for each in result.evidence if _is_quoted(result.messages[each], flat)]


def _is_quoted(message: Message, context: str) -> bool:
    prefix = f"{message.speaker}: "
    forms = (Block.of([message], resolved).body.removeprefix(prefix) for resolved in (False, True))
    return any(form and form in context for form in forms)


def _wanted(result: Result) -> set[str]:
    return set(terms(result.gold)) if result.has_context and result.has_gold_words else set()


@lru_cache(1)  # six metrics read the same context in a row
def _lines(context: str) -> list[tuple[str, set[str]]]:
    return [(line, set(terms(line))) for line in context.split("\n") if line.strip()]


def _density(result: Result, counts: Callable[[int], bool]) -> float | None:
    wanted, lines = _wanted(result), _lines(result.context)
    return fmean(counts(len(wanted & held)) for _, held in lines) if wanted and lines else None


def _cover(result: Result) -> list[str]:
    """The lines, from the top, that it takes to hold the answer's words. Empty if none do."""
    missing, taken = _wanted(result), []
    for line, held in _lines(result.context):
        if missing:
            taken.append(line)
            missing -= held
    return [] if missing else taken


METRICS = (
    recall_cited,
    recall_excerpted,
    recall_in_context,
    session_recall_cited,
    *(recall_at(k, by_session) for by_session in (False, True) for k in CUTOFFS),
    *(recall_within(budget, by_session) for by_session in (False, True) for budget in BUDGETS),
    density_1,
    density_2,
    density_more,
    covered,
    coverage_blocks,
    coverage_tokens,
)
