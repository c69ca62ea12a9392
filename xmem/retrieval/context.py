"""The context: dated, attributed, free of repeats and within a budget."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from xmem.english.wording import substance
from xmem.nodes import Level, Span
from xmem.results import Item
from xmem.retrieval.prompt import dated

# More tokens than can merge or part where a line joins the others.
_SEAM_TOKENS = 4


@dataclass(frozen=True, eq=False)
class Evidence:
    """An item as it would stand in the context, with the words of a message that it gives.

    `terms` are what it says, and `needs` the words that it can't be understood without: the
    question before it, or the rest of its burst. A fact has its question in its own text, and
    `question` is where that stood. `score_gap` is how far its score lies behind the best of its
    level. An exception and its general form need each other. Keys count within the `space`.
    """

    item: Item
    text: str
    episode: int = 0
    span: Span | None = None
    terms: frozenset[str] = frozenset()
    needs: tuple["Evidence", ...] = ()
    question: Span | None = None
    score_gap: float = 0.0
    space: str = ""

    def holds(self, other: "Evidence") -> bool:
        if self.text == other.text and self.day == other.day and not (self.needs or other.needs):
            return True
        if self.item.id == other.item.id and self.span == other.span:
            return True
        if not other.span or self.space != other.space:
            return False
        if self.question and self.question.holds(other.span):
            return True
        is_inside = self.span is not None and self.span.holds(other.span)
        # An LLM may draw several facts from one sentence.
        return is_inside and not self.item.level == other.item.level == "semantic"

    @property
    def day(self) -> date:
        return self.item.time.date()


@dataclass(frozen=True)
class Step:
    """Evidence that is admitted or refused as one. Admitting it opens its `finer` steps."""

    level: Level
    ids: tuple[str, ...]
    evidence: Sequence[Evidence]
    finer: tuple["Step", ...] = ()
    relevance: float = 0.0


@dataclass(frozen=True)
class Context:
    budget: int
    count_tokens: Callable[[str], int]
    repeats: "Repeats | None" = None
    in_order: bool = False
    """Whether the lines go by time."""
    evidence: tuple[Evidence, ...] = ()
    base: "Context | None" = field(default=None, compare=False, repr=False)
    """What it grew from. Lines that are the same are not written again."""

    @cached_property
    def lines(self) -> list[list[Evidence]]:
        """A line for each episode and day, best first, and within it the order of speaking."""
        lines: dict[tuple[str, int, date], list[Evidence]] = {}
        given = list(self.evidence)
        for piece in self.evidence:
            needed = [each for each in piece.needs if not any(old.holds(each) for old in given)]
            for each in (piece, *needed):
                at = each if each.item.level == "semantic" else piece
                lines.setdefault((at.space, at.episode, at.day), []).append(each)
            given += needed
        spoken = [sorted(_once(line), key=lambda each: each.span or ()) for line in lines.values()]
        return sorted(spoken, key=_when) if self.in_order else spoken

    @cached_property
    def _written(self) -> dict[tuple[Evidence, ...], str]:
        old, lines = self.base._written if self.base else {}, map(tuple, self.lines)
        return {line: old.get(line) or _as_line(line) for line in lines}

    @cached_property
    def text(self) -> str:
        return "\n".join(self._written.values())

    @cached_property
    def tokens(self) -> int:
        return self.count_tokens(self.text) if self.evidence else 0

    @cached_property
    def fits(self) -> bool:
        return not self._is_far_over() and self.tokens <= self.budget

    def _is_far_over(self) -> bool:
        """Counting the changed lines is enough to refuse. What is admitted is counted whole."""
        base = self.base
        if not base or base.tokens * len(self.text) <= self.budget * len(base.text):
            return False
        new = [text for line, text in self._written.items() if line not in base._written]
        gone = [text for line, text in base._written.items() if line not in self._written]
        growth = self.count_tokens("\n".join(new)) - self.count_tokens("\n".join(gone))
        return base.tokens + growth - _SEAM_TOKENS * len(new) > self.budget

    @property
    def items(self) -> list[Item]:
        return list({piece.item.id: piece.item for line in self.lines for piece in line}.values())

    def plus(self, evidence: Iterable[Evidence]) -> "Context":
        """Add what is new. A message that says more than its facts takes their place."""
        kept = list(self.evidence)
        for piece in evidence:
            if any(each.holds(piece) for old in kept for each in (old, *old.needs)):
                continue
            if inside := [old for old in kept if piece.holds(old)]:
                if piece.terms.difference(*(old.terms for old in inside)):
                    kept[kept.index(inside[0])] = self._thinned(piece, kept)
                    kept = [old for old in kept if old not in inside]
            elif not self._is_crowded_out(piece, kept):
                kept.append(self._thinned(piece, kept))
        if kept == list(self.evidence):
            return self
        return replace(self, evidence=tuple(kept), base=self)

    def beyond(self, other: "Context") -> str:
        """The text that it has and the other lacks, in dated lines."""
        known = {(each.space, each.span, each.text) for line in other.lines for each in line}
        new = (
            tuple(each for each in line if (each.space, each.span, each.text) not in known)
            for line in self.lines
        )
        return "\n".join(self._written.get(line) or _as_line(line) for line in new if line)

    def _is_crowded_out(self, piece: Evidence, kept: list[Evidence]) -> bool:
        linked = [each for old in kept for each in old.needs if each.item.level == "semantic"]
        return bool(self.repeats and self.repeats.crowd_out(piece, [*kept, *linked]))

    def _thinned(self, piece: Evidence, kept: list[Evidence]) -> Evidence:
        """The judge may take one more remark of a crowd for an exception."""
        needs: list[Evidence] = []
        for each in piece.needs:
            said = [*kept, piece, *needs]
            if each.item.level != "semantic" or not self._is_crowded_out(each, said):
                needs.append(each)
        return piece if len(needs) == len(piece.needs) else replace(piece, needs=tuple(needs))

    def only(self, *evidence: Evidence) -> "Context":
        return replace(self, evidence=evidence, base=None)

    def filled(self, evidence: Iterable[Evidence], most: int | None = None) -> "Context":
        """Add each piece that fits, until the context has `most`."""
        context = self
        for piece in evidence:
            if len(context.evidence) == most:
                break
            if (grown := context.plus([piece])).fits:
                context = grown
        return context


def _once(line: list[Evidence]) -> Iterator[Evidence]:
    """The words that a piece needs may hold a fact which came before it."""
    quoted = [each.span for each in line if each.item.level == "message" and each.span]
    for piece in line:
        if not (piece.span and any(s != piece.span and s.holds(piece.span) for s in quoted)):
            yield piece


def _when(line: Sequence[Evidence]) -> tuple[float, int]:
    return line[0].item.time.timestamp(), line[0].span.message if line[0].span else 0


def run_on(said: Iterable[tuple[str | None, str]]) -> str:
    """Of speakers and texts. Words of one speaker that follow each other name the speaker once."""
    texts: list[str] = []
    last = None
    for speaker, text in said:
        name = f"{speaker}: "
        if texts and texts[-1][-1:].isalnum():  # a clause must not run into the next
            texts[-1] += ";"
        texts.append(text.removeprefix(name) if name == last else text)
        last = name if name in text else None
    return " ".join(texts)


def _as_line(line: Sequence[Evidence]) -> str:
    return dated(line[0].item.time, run_on((piece.item.speaker, piece.text) for piece in line))


_REMARK_WORDS = 14
_CROWD = 10
_VERBS = 3
_BEFORE_A_VERB = re.compile(r"\w+ly|also|just|always|still|often|could|would|can")
_CONTRARY = re.compile(
    r"n['’]t\b|\b(?:not|no|except|unless|stopped|quit|anymore|(?:hate|dislike)[sd]?)\b", re.I
)


@dataclass(frozen=True)
class Repeats:
    """`wanted` are the query's terms."""

    wanted: frozenset[str]
    refrains: frozenset[str]

    def crowd_out(self, piece: Evidence, kept: Sequence[Evidence]) -> bool:
        twins = [old for old in kept if self._is_twin(piece, old)]
        # A number, or a term of the query, may be just what sets it apart.
        new = piece.terms.difference(*(twin.terms for twin in twins))
        return len(twins) >= 2 and not any(t in self.wanted or t[0].isdigit() for t in new)

    def _is_twin(self, piece: Evidence, old: Evidence) -> bool:
        """A twin has all of the piece's terms, or is a short remark on a refrain, as it is."""
        if piece.item.speaker != old.item.speaker:
            return False
        on_refrain = bool(self.refrains) and all(
            s.terms & self.refrains and _is_remark(s.text) for s in (piece, old)
        )
        if not (on_refrain or (piece.terms and piece.terms <= old.terms and not piece.needs)):
            return False
        return bool(_CONTRARY.search(piece.text)) == bool(_CONTRARY.search(old.text))


def refrains(texts: Iterable[str], wanted: Collection[str]) -> frozenset[str]:
    """The things that a crowd of short remarks keeps coming back to, besides names and the query.

    A list keeps its verb and changes the thing, or the kind of it: "take piano lessons", "take
    cello lessons". A crowd keeps the thing and changes the verb: "love tea", "drink tea".
    """
    verbs, uses = defaultdict(set), Counter[str]()
    for remark in filter(_is_remark, texts):
        said = remark.rpartition(": ")[2].split()
        after_subject = said[1:] if said[:1] == ["I"] else ["", *said]
        words = [word for word in after_subject if not _BEFORE_A_VERB.fullmatch(word)]
        uses.update(substance(" ".join(filter(str.islower, words[1:]))))
        for term in substance(" ".join(words[1:2])):
            verbs[term].add(words[0])
    common = {term for term, count in uses.items() if count >= _CROWD / 2 and term not in wanted}
    is_crowd = sum(uses[term] for term in common) >= _CROWD
    return frozenset(common if is_crowd and any(len(verbs[t]) >= _VERBS for t in common) else ())


def _is_remark(text: str) -> bool:
    return text.count(" ") < _REMARK_WORDS
