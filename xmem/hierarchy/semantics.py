"""Extracting statements from messages. Done again, ids stay with the words that they stood on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

from xmem.curation.clauses import STATEMENTS, Exchange, label_at, labelled
from xmem.english import dates
from xmem.english.wording import says_i
from xmem.hierarchy.builder import ClauseBuilder, Fact, attributed
from xmem.hierarchy.corrections import amended, declared_ended
from xmem.hierarchy.embedding import embed
from xmem.hierarchy.episodes import preceding, segment
from xmem.hierarchy.parts import WriteParts
from xmem.nodes import NO_MARKS, Marks, Message, Semantic, Span
from xmem.progress import track
from xmem.settings import CurationSettings, EpisodeSettings, SemanticSettings
from xmem.text import one_line, terms
from xmem.tree import categories
from xmem.tree.semantic_graph import joint
from xmem.tree.tree import Tree

_MESSAGES_PER_CALL = 1000


def extract(tree: Tree, parts: WriteParts, messages: Sequence[Message]) -> list[Semantic]:
    """The statements in messages that are in the log, in place of any that they had."""
    found: dict[int, list[Fact]] = {}
    for at in track(range(0, len(messages), _MESSAGES_PER_CALL), "Finding facts"):
        batch = messages[at : at + _MESSAGES_PER_CALL]
        exchanges = [exchange(tree, each, parts.settings.episodes) for each in batch]
        for (message, _, earlier, _), facts in zip(
            exchanges, facts_of(parts, exchanges), strict=True
        ):
            if any(fact.label in ("correction", "retraction") for fact in facts):
                key = earlier.key if earlier else 0
                before = found[key] if key in found else _stored(tree, key)
                is_whole = not (message.erased or (earlier and earlier.erased))
                facts = amended(before, facts, tree.log.quote, is_whole)
                if (left := [fact for fact in facts if fact.span.message == key]) != before:
                    found[key] = left
            found[message.key] = [fact for fact in facts if fact.span.message == message.key]
    return [
        row
        for key, facts in found.items()
        for row in reextract(tree, parts, tree.semantics.by_message[key], facts)
    ]


def exchange(tree: Tree, message: Message, settings: EpisodeSettings) -> Exchange:
    previous = preceding(tree, message, settings)
    asked = (tree.semantics[key].question for key in tree.semantics.by_message[message.key])
    is_reply = previous and any(span and span.message == previous.key for span in asked)
    # It may have been replying to a message that is forgotten since.
    is_placed = message.key in tree.log.episode_of
    if previous and is_placed and not is_reply and _is_parted(tree, previous, message):
        previous = None
    turns = filter(None, (previous, previous and preceding(tree, previous, settings)))
    own = (each for each in turns if tree.log.person(each) == tree.log.person(message))
    earlier = next(own, None)
    if earlier and _is_parted(tree, earlier, message):
        earlier = None
    return Exchange(message, previous, earlier, tree.log.is_to_people(message))


def _is_parted(tree: Tree, first: Message, last: Message) -> bool:
    """Whether a message that came between the two is forgotten."""
    gone = tree.log.tombstones
    return bool(gone) and any(key in gone for key in range(first.key, last.key))


def facts_of(parts: WriteParts, exchanges: Sequence[Exchange]) -> list[list[Fact]]:
    """By the builder, and each with its label."""
    builder = parts.builder
    said = [each for each in exchanges if each.message.extract and not each.message.kind]
    # A subclass that finds facts in its own way must be asked for them.
    if isinstance(builder, ClauseBuilder) and type(builder).facts is ClauseBuilder.facts:
        found = builder.facts_of_each(said)
    else:
        found = with_labels(parts, said, [builder.facts(*each[:2]) for each in said])
    facts = {each.message.key: own for each, own in zip(said, found, strict=True)}
    return [
        [_whole(message, parts.settings.semantics)] if message.kind else facts.get(message.key, [])
        for message, *_ in exchanges
    ]


def with_labels(
    parts: WriteParts, exchanges: Sequence[Exchange], facts: Sequence[list[Fact]]
) -> list[list[Fact]]:
    """A fact that has no label takes that of the clause which it stands on."""
    bare = [at for at, own in enumerate(facts) if not all(fact.label for fact in own)]
    read = labelled([exchanges[at] for at in bare], parts.classifier)
    found = list(facts)
    for at, clauses in zip(bare, read, strict=True):
        found[at] = [f._replace(label=f.label or label_at(f.span, clauses)) for f in facts[at]]
    return found


def state(
    tree: Tree, parts: WriteParts, message: Message, key: int | None = None, marks: Marks = NO_MARKS
) -> int:
    """Add a message that is all one semantic, and return that one's key. `derive` must follow."""
    (message,) = tree.log.append([message])
    semantic = as_semantic(tree, _whole(message, parts.settings.semantics), key, marks)
    embed(tree, parts.embedder, [message], [semantic])
    segment(tree, [message], parts.settings.episodes)
    return semantic.key


def classify(tree: Tree, settings: CurationSettings) -> list[int]:
    """Give each new statement its kind and its category. Returns them in the order of the log."""
    new = sorted(tree.changes.to_relate, key=lambda key: (tree.semantics[key].span, key))
    tree.changes.to_relate.clear()
    for row in map(tree.semantics.__getitem__, new):
        kind = tree.log.messages[row.span.message].kind or STATEMENTS.get(row.label, "fact")
        if row.label == "correction":  # a corrected rule is a rule
            kind = next((tree.semantics[key].kind for key in declared_ended(tree, row)), kind)
        lapses = row.valid_from + timedelta(days=settings.state_days) if kind == "state" else None
        tree.semantics.put(replace(row, kind=kind, lapses=lapses))
    categories.classify(tree, new, settings)
    return new


def as_semantic(
    tree: Tree, fact: Fact, key: int | None = None, marks: Marks = NO_MARKS
) -> Semantic:
    said = tree.log.messages[fact.span.message].time
    key = key or tree.last_keys.new(Semantic)
    return Semantic(key, valid_from=said, marks=marks, **fact._asdict())


def as_fact(row: Semantic) -> Fact:
    return Fact(row.text, row.span, row.question, row.also, row.label)


def reextract(
    tree: Tree, parts: WriteParts, old: Iterable[int], facts: Sequence[Fact]
) -> list[Semantic]:
    """Remove the `old` semantics, and return those to index in their place.

    A fact takes the key of the most alike semantic that stood on the same words, and the marks
    of all that did. Words that a user marked stay a fact, though no other stands on them any more.
    """
    free = {key: tree.semantics[key] for key in old}
    if not free:
        return [as_semantic(tree, fact) for fact in facts]
    known = {as_fact(row): key for key, row in free.items()}
    new = [fact for fact in facts if not free.pop(known.get(fact, 0), None)]
    for key, gone in free.items():
        tree.remove_semantic(key)
        if gone.marks.are_deliberate and not any(fact.span.overlaps(gone.span) for fact in new):
            message, said = tree.log.messages[gone.span.message], tree.log.quote(gone.span)
            text = attributed(message, said, parts.settings.semantics)
            new.append(Fact(text, gone.span, label="not_own"))
    pairs = [
        (-len(set(terms(fact.text)) & set(terms(gone.text))), at, key)
        for at, fact in enumerate(new)
        for key, gone in free.items()
        if fact.span.overlaps(gone.span)
    ]
    keys: dict[int, int] = {}
    for _, at, key in sorted(pairs):
        if at not in keys and key not in keys.values():
            keys[at] = key
    marks = [joint(s.marks for s in free.values() if s.span.overlaps(fact.span)) for fact in new]
    return [as_semantic(tree, fact, keys.get(at), marks[at]) for at, fact in enumerate(new)]


def _stored(tree: Tree, message: int) -> list[Fact]:
    rows = map(tree.semantics.__getitem__, tree.semantics.by_message[message])
    return sorted(map(as_fact, rows), key=lambda fact: fact.span)


def _whole(message: Message, settings: SemanticSettings) -> Fact:
    text = message.content
    if message.kind not in ("procedure", "summary"):
        if (said := text.removeprefix(f"{message.speaker}: ")) != text or says_i(text):
            text = attributed(message, said, settings)
        else:
            text = one_line(text)
            text = dates.resolve(text, message.time.date()) if settings.resolve_dates else text
    return Fact(text, Span(message.key, 0, len(message.content)))
