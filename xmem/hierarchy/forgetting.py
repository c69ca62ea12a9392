"""Erasing messages and statements, their echoes, and all that derives from them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from xmem.english.wording import speaks_of_self
from xmem.hierarchy import echoes, mentions, relinking
from xmem.hierarchy.corrections import amended
from xmem.hierarchy.embedding import embed, vectors_of
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.pipeline import derive, organise
from xmem.hierarchy.semantics import as_semantic, exchange, extract, facts_of
from xmem.nodes import Level, Message, Semantic, Span
from xmem.text import blank, clauses, merged, terms
from xmem.tree.tree import Tree

_TO_NEXT_CLAUSE = re.compile(r"(?:,|;| -) ")


class Erasure(NamedTuple):
    """The keys of the messages that lost words, and the distinctive words of what was named."""

    blanked: list[int]
    words: frozenset[str]


def forget(
    tree: Tree,
    parts: WriteParts,
    nodes: Sequence[tuple[Level, int]],
    correction: str = "",
    with_echoes: bool = True,
) -> Erasure:
    """Remove whole messages, and blank the words of semantics. Then blank the echoes of both.

    A `correction` is text that the caller is about to add in their place.
    """
    messages = {key for level, key in nodes if level == "message"}
    messages.update(*(tree.log.episodes[k].messages for level, k in nodes if level == "episode"))
    corrections = map(tree.log.messages.__getitem__, tree.log.messages.having("corrects"))
    messages.update([each.key for each in corrections if messages.intersection(each.corrects)])
    semantics = {key for level, key in nodes if level == "semantic"}
    semantics.update(*(tree.themes[k].semantics for level, k in nodes if level == "theme"))
    rows = [row for key in semantics for row in tree.semantics.wordings(key)]
    cited = {row.key: _cited(tree, row, semantics) for row in rows}

    names = frozenset(terms(" ".join(name for name, _ in tree.log.speakers)))
    forgotten = [
        each
        for key, text, is_statement in (_texts(tree, messages, cited) if with_echoes else ())
        if tree.log.messages[key].kind != "summary"  # its words belong to its details
        for each in echoes.noted(tree, tree.log.messages[key], text, is_statement, names)
    ]
    messages.update(row.span.message for row in rows if tree.log.messages[row.span.message].kind)
    spans = [
        span
        for row in rows
        for span in _without_asides(tree, row, cited[row.key])
        if span.message not in messages
    ]
    erase(tree, parts, messages, spans, semantics)

    found = echoes.find(tree, forgotten, names, correction)
    _redact(tree, parts, found.messages)
    if found.spans:
        erase(tree, parts, set(), found.spans)
    blanked = {*(span.message for span in (*spans, *found.spans)), *(m.key for m in found.messages)}
    return Erasure(sorted(blanked), frozenset().union(*(each.distinctive for each in forgotten)))


def erase(
    tree: Tree,
    parts: WriteParts,
    messages: Set[int],
    spans: Sequence[Span] = (),
    semantics: Set[int] = frozenset(),
) -> None:
    """Remove the messages and blank the spans. The ids of the `semantics` pass to nothing."""
    tree.changes.erases = True
    erasures = defaultdict(list)
    for span in spans:
        erasures[span.message].append(span)
    gone = [*(Span(key, 0, len(tree.log.messages[key].content)) for key in messages), *spans]

    for key in semantics:  # first, so that nothing else moves into a theme that is to go
        tree.themes.detach(key)
    _without_llm(tree, parts, {*messages, *erasures})
    citing = _citing(tree, gone)
    heirs = relinking.bridge(tree, {fact.key for fact in citing})
    for fact in citing:
        tree.remove_semantic(fact.key)
    for key in messages:
        tree.log.remove_message(key)
    known = vectors_of(tree, erasures)
    for key, own in erasures.items():
        tree.log.remove_passages(key)
        tree.log.put_message(_erased(tree.log.messages[key], own))
        tree.log.touch_episode(key)

    reextracted = list(_reextracted(tree, parts, citing, taken={*heirs, *semantics}))
    for key, heir in heirs.items():
        if key not in semantics:  # a clause in an LLM's place may have found an heir
            relinking.inherit(tree, heir, key)
    embed(tree, parts.embedder, [tree.log.messages[key] for key in erasures], reextracted, known)
    derive(tree, parts)


def _redact(tree: Tree, parts: WriteParts, messages: Sequence[Message]) -> None:
    """Put the messages in the place of their old selves, and index the changed calls again."""
    changed = [m for m in messages if m.tool_calls != tree.log.messages[m.key].tool_calls]
    known = vectors_of(tree, (message.key for message in changed))
    for message in changed:
        tree.log.remove_passages(message.key)
    for message in messages:
        tree.log.put_message(message)
    embed(tree, parts.embedder, changed, [], known)


def _cited(tree: Tree, row: Semantic, named: Set[int]) -> list[Span]:
    """A statement's own words, and those that it leans on and no other semantic needs."""
    mark = _TO_NEXT_CLAUSE.match(tree.log.messages[row.span.message].content, row.span.end)
    found = [row.span._replace(end=mark.end()) if mark else row.span]
    for span in set(row.spans) - {row.span}:
        if span == row.question and span.message == row.span.message:
            continue  # the speaker's own words before it say something else
        near = filter(None, (span.message, tree.log.after.get(span.message)))
        others = (k for key in near for k in tree.semantics.by_message[key])
        staying = (tree.semantics[k] for k in others if tree.semantics.canonical(k) not in named)
        needed = merged(
            (s.start, s.end) for fact in staying for s in fact.spans if s.overlaps(span)
        )
        bounds = [span.start, *(at for each in needed for at in each), span.end]
        found += [
            Span(span.message, start, end)
            for start, end in zip(bounds[::2], bounds[1::2], strict=True)
            if start < end
        ]
    return sorted(found)


def _without_asides(tree: Tree, row: Semantic, cited: list[Span]) -> Iterator[Span]:
    """A person may tell something in the same breath as they ask, so only the asking goes."""
    for span in cited:
        said = tree.log.messages[span.message]
        if not (row.question and row.question.holds(span) and said.role == "user"):
            yield span
            continue
        *told, (start, end) = clauses(said.content[span.start : span.end]) or [(0, 0)]
        if end and not speaks_of_self(said.content[span.start + start : span.start + end]):
            yield span._replace(start=span.start + start) if told else span


def _texts(
    tree: Tree, messages: Iterable[int], cited: dict[int, list[Span]]
) -> Iterator[tuple[int, str, bool]]:
    """Each text that is to go, with its message and whether it is a statement."""
    for key, spans in cited.items():
        yield tree.semantics[key].span.message, "\n".join(map(tree.log.quote, spans)), True
    for message in map(tree.log.messages.__getitem__, messages):
        facts = merged(
            tree.semantics[key].span[1:] for key in tree.semantics.by_message[message.key]
        )
        yield from ((message.key, message.content[start:end], True) for start, end in facts)
        rest = [blank(message.content, facts), *mentions.strings(mentions.arguments(message))]
        # Metadata is mostly labels that other messages share. A code that the replies use is none.
        replies = [(r.content, r.tool_calls) for r in echoes.replies_to(tree, message.key)]
        held = mentions.codes("\n".join(mentions.strings(message.metadata)))
        rest += held and mentions.found_in(replies, held)
        yield message.key, "\n".join(rest), False


def _without_llm(tree: Tree, parts: WriteParts, messages: set[int]) -> None:
    """Take back all that an LLM wrote with any of these messages in sight.

    Its wording may hold words from any of them, whatever it cites. The episodes return to their
    clauses, and wait to be read again.
    """
    said = [key for key in messages if not tree.log.messages[key].kind]
    calls = {tree.log.episodes[tree.log.episode_of[key]].reading for key in said} - {None}
    seen = set(messages)
    read = [each for each in tree.log.episodes.values() if each.reading in calls] if calls else []
    for episode in read:
        tree.log.put_episode(replace(episode, written=False, reading=None))
        seen.update(episode.messages)
    tree.themes.unname(seen)
    if calls:
        again = [tree.log.messages[key] for key in sorted(k for e in read for k in e.messages)]
        embed(tree, parts.embedder, [], extract(tree, parts, again))
        organise(tree, parts)


def _citing(tree: Tree, gone: Sequence[Span]) -> list[Semantic]:
    """The statements that cite any of the spans."""
    by_message = defaultdict(list)
    for span in gone:
        by_message[span.message].append((span.start, span.end))
    joined = {key: merged(ranges) for key, ranges in by_message.items()}

    def is_gone(span: Span) -> bool:
        ranges = joined.get(span.message, ())
        at = bisect_left(ranges, (span.end,))  # the first that starts too late
        return at > 0 and span.start < ranges[at - 1][1]

    near = {*by_message, *(tree.log.after[key] for key in by_message if key in tree.log.after)}
    facts = [
        tree.semantics[key] for each in sorted(near) for key in tree.semantics.by_message[each]
    ]
    for fact in facts:  # a correction has the words of what it corrects, some turns later
        later = map(tree.semantics.__getitem__, tree.semantics.later[fact.key])
        facts += [each for each in later if each.label == "correction" and each not in facts]
    return [fact for fact in facts if any(map(is_gone, fact.spans))]


def _reextracted(
    tree: Tree, parts: WriteParts, removed: Sequence[Semantic], taken: Set[int]
) -> Iterator[Semantic]:
    """What is stated by the words that are left of statements. The first fact keeps the key."""

    def is_left(span: Span | None) -> bool:
        return bool(span and span.message in tree.log.messages and tree.log.quote(span).strip())

    by_message = defaultdict(list)
    for row in removed:
        if is_left(row.span):
            by_message[row.span.message].append(row)
    for key, rows in by_message.items():
        staying = [tree.semantics[each] for each in tree.semantics.by_message[key]]
        before = tree.log.before.get(key)
        leads = (row.question for row in (*rows, *staying))
        is_reply = any(lead and lead.message == before and is_left(lead) for lead in leads)
        previous = tree.log.messages[before] if before and is_reply else None
        said = exchange(tree, tree.log.messages[key], parts.settings.episodes)
        (found,) = facts_of(parts, [said._replace(previous=previous)])
        facts = [
            fact
            for fact in amended([], found, tree.log.quote, not said.message.erased)
            if not any(fact.span.overlaps(row.span) for row in staying)
        ]
        for row in rows:
            own = [fact for fact in facts if fact.span.overlaps(row.span)]
            facts = [fact for fact in facts if fact not in own]
            for number, fact in enumerate(own):
                kept = None if number or row.key in taken else row.key
                yield as_semantic(tree, fact, kept, row.marks)


def _erased(message: Message, spans: Sequence[Span]) -> Message:
    erased = merged([*message.erased, *((span.start, span.end) for span in spans)])
    return replace(message, content=blank(message.content, erased), erased=erased)
