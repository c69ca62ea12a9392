"""What a reply makes of the episodes that the LLM read: new boundaries, summaries and facts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from xmem.english import claims
from xmem.hierarchy.builder import Fact
from xmem.hierarchy.llm import replies
from xmem.hierarchy.llm.grounding import Turn, ground
from xmem.hierarchy.llm.replies import Claim, Heading
from xmem.hierarchy.llm.schedule import Window
from xmem.models.llm import Completion
from xmem.nodes import Episode
from xmem.text import sentences, terms
from xmem.tree.tree import Tree

_SUMMARY_CHARS = 600
_VERBATIM = ("rule", "correction")


class Shown(NamedTuple):
    """A window as it stood in a prompt, where its first turn had the number `first`."""

    window: Window
    turns: Sequence[Turn]
    first: int

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + len(self.turns))


def apply(tree: Tree, shown: Sequence[Shown], reply: Completion) -> tuple[list[Fact], list[int]]:
    """Put the reply's episodes in the tree. Return its sound facts, and the semantics they replace.

    Where the reply is doubtful, the LLM-free semantics stay unless a fact stands on their words.
    """
    notes = replies.notes(reply)
    keys = [turn.message.key for part in shown for turn in part.turns]
    speakers = {tree.log.messages[key].speaker for key in keys}
    found: dict[str, Fact] = {}
    doubtful: set[int] = set()
    for claim in (each for whole in notes.claims for each in _single(whole, speakers)):
        if (fact := _grounded(claim, shown)) and (fact := _on_own_words(tree, fact, speakers)):
            found.setdefault(f"{fact.span.message} {fact.text}", fact)
        else:
            tree.counts["facts_dropped"] += 1
            doubtful.update(keys[n - 1] for n in claim.cited if 1 <= n <= len(keys))
    facts = sorted(found.values(), key=lambda fact: fact.span)
    stating = {fact.span.message for fact in facts}
    headings = []
    for first, last, summary in _ranged(notes.headings):
        # Across windows it would tell each of what was said in another session or on another day.
        is_across = sum(first < p.numbers.stop and p.first <= last for p in shown) > 1
        tree.counts["summaries_dropped"] += is_across
        headings.append((first, last, "" if is_across else summary))
    if reply.cut or not any(claim.cited for claim in notes.claims):
        # The model didn't get to the end, or didn't work through the messages as it was asked.
        reached = max((at for at, key in enumerate(keys) if key in stating), default=0)
        doubtful.update(keys[reached:] if any(c.cited for c in notes.claims) else keys)

    is_used = bool(facts)
    for part in shown:
        episodes = list(_recut(tree, part, headings))
        is_used |= any(episode.written for episode in episodes)
        for old in part.window.episodes:
            tree.log.put_episode(replace(old, messages=()))
        for episode in episodes:
            tree.log.put_episode(replace(episode, reading=keys[0]))
            if stating.isdisjoint(episode.messages):
                doubtful.update(episode.messages)
    turns = [turn for part in shown for turn in part.turns]
    clipped = sum(turn.states and turn.end < len(turn.message.content) for turn in turns)
    tree.counts.update(facts_kept=len(facts), unusable=int(not is_used), clipped=clipped)
    return facts, list(_replaced(tree, turns, facts, doubtful))


def pass_over(tree: Tree, windows: Sequence[Window]) -> None:
    """Leave episodes that no prompt can hold as they are."""
    for window in windows:
        tree.counts["unread"] += len(window.messages)
        for episode in window.episodes:
            tree.log.put_episode(replace(episode, reading=episode.messages[0]))


def _replaced(
    tree: Tree, turns: Sequence[Turn], facts: Sequence[Fact], doubtful: set[int]
) -> Iterator[int]:
    stated = [span for fact in facts for span in (fact.span, *fact.also)]
    for turn in turns:
        for key in tree.semantics.by_message[turn.message.key]:
            span = tree.semantics[key].span
            was_read = turn.message.key not in doubtful and span.end <= turn.end
            is_replaced = was_read or any(map(span.overlaps, stated))
            if is_replaced and tree.semantics[key].label not in _VERBATIM:
                yield key


def _single(claim: Claim, speakers: set[str]) -> list[Claim]:
    """Small models put a whole message on a line. Its statements are taken one by one."""
    tag, _, said = claim.text.partition(": ")
    if tag not in speakers:
        return [claim]
    return [Claim(f"{tag}: {said[start:end]}", claim.cited) for start, end in sentences(said)]


def _on_own_words(tree: Tree, fact: Fact, speakers: set[str]) -> Fact | None:
    """The fact with the label of the clause that it restates, if that is the speaker's own.

    Those are the statements that the tree holds already. A rule or a correction keeps its words.
    """
    rows = [
        [
            row
            for key in tree.semantics.by_message[span.message]
            if (row := tree.semantics[key]).span.overlaps(span)
        ]
        for span in (fact.span, *fact.also)
    ]
    if not all(rows):
        return None
    wanted = claims.content(fact.text, speakers)
    own = {term for each in rows for row in each for term in terms(row.text)}
    # A sentence may hold both the speaker's words and another's.
    others = set(terms(tree.log.quote(fact.span))) - own
    best = max(rows[0], key=lambda row: len(wanted.intersection(terms(row.text))))
    if best.label in _VERBATIM or len(wanted & others) > len(wanted & own):
        return None
    return fact._replace(label=best.label or "fact")


def _grounded(claim: Claim, shown: Sequence[Shown]) -> Fact | None:
    """A fact that cites nothing must stand on one message, whichever that is."""
    for part in shown:
        cited = [number - part.first for number in claim.cited if number in part.numbers]
        for choice in [cited] if claim.cited else _likely(claim.text, part.turns):
            if fact := ground(claim.text, choice, part.turns):
                return fact
    return None


def _likely(text: str, turns: Sequence[Turn]) -> list[list[int]]:
    wanted = set(terms(text))
    shared = Counter({at: len(wanted.intersection(terms(t.text))) for at, t in enumerate(turns)})
    return [[at] for at, _ in shared.most_common(3)]


def _ranged(headings: Sequence[Heading]) -> list[tuple[int, int, str]]:
    """A lone number may count episodes. It is taken for a message only beside real ranges."""
    if not any(heading.last for heading in headings):
        return []
    return [(each.first, each.last or each.first, each.summary) for each in headings]


def _recut(tree: Tree, part: Shown, headings: Sequence[tuple[int, int, str]]) -> Iterator[Episode]:
    """The reply's episodes where it gives sound ones, and the old boundaries around them."""
    keys = part.window.messages
    given: dict[tuple[int, int], str] = {}
    reached = 0
    for first, last, summary in headings:
        start, end = max(first - part.first, reached), min(last + 1 - part.first, len(keys))
        if start < end:
            given[start, end], reached = summary, end
    cuts = {0, len(keys), *(at for bounds in given for at in bounds)}
    old = {keys.index(episode.messages[0]) for episode in part.window.episodes}
    cuts |= {at for at in old if not any(start < at < end for start, end in given)}
    free = {episode.key for episode in part.window.episodes}
    for start, end in pairwise(sorted(cuts)):
        key = next(
            (tree.log.episode_of[k] for k in keys[start:end] if tree.log.episode_of[k] in free),
            None,
        )
        free.discard(key)
        summary = given.get((start, end), "")
        if summary and not _is_faithful(summary, part.turns[start:end], part.turns):
            tree.counts["summaries_dropped"] += 1
            summary = ""
        yield Episode(
            key or tree.last_keys.new(Episode),
            tuple(keys[start:end]),
            part.window.episodes[0].sitting,
            summary,
            written=bool(summary),
        )


def _is_faithful(summary: str, own: Sequence[Turn], sitting: Sequence[Turn]) -> bool:
    """A summary may use words of its own, but no new names, numbers or dates."""
    speakers = {turn.message.speaker for turn in sitting}
    said, days = " ".join(turn.text for turn in own), [turn.message.time.date() for turn in own]
    # A summary often opens with a word such as "Plans", which is no name.
    uncapped = summary[0].lower() + summary[1:]
    return (
        len(summary) <= _SUMMARY_CHARS
        and not claims.content(summary, speakers).isdisjoint(terms(said))
        and not claims.invents(uncapped, " ".join(turn.text for turn in sitting), speakers, days)
    )
