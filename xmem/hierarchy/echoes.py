"""Where assistants, tools and metadata repeat forgotten text. What people said is never an echo.

An echo comes after the text. It is a clause that restates it, or a word that can only have come
from it: one that no earlier message has, and no fact that stays. The *replies* to a message are
those that follow it until a person speaks again, and are held to less.
"""

from collections import defaultdict, deque
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from xmem.english.wording import is_english, is_foreign, is_personal, substance
from xmem.hierarchy import mentions
from xmem.hierarchy.redaction import redacted, redacted_call
from xmem.nodes import Message, Span
from xmem.pasted import pasted
from xmem.text import Range, blank, clauses, merged, terms
from xmem.tree.tree import Tree

Place = Literal["prose", "arguments", "result", "metadata", "own metadata"]

# How many replies count, and how many statements or facts a clause is compared with.
_MOST = 10


@dataclass(frozen=True)
class Forgotten:
    """Text that was in the `message` with this key. Only a statement has `units`."""

    message: int
    replies: tuple[int, ...]
    units: frozenset[str]
    distinctive: frozenset[str]
    codes: frozenset[str]


@dataclass
class Echoes:
    """The `spans` to blank, and `messages` as they are without the echoes in their other fields."""

    spans: list[Span] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)


def replies_to(tree: Tree, message: int) -> list[Message]:
    replies: list[Message] = []
    while len(replies) < _MOST and (message := tree.log.after.get(message, 0)):
        if (reply := tree.log.messages[message]).role == "user":
            break
        replies.append(reply)
    return replies


def noted(
    tree: Tree, said: Message, text: str, is_statement: bool, names: Set[str]
) -> list[Forgotten]:
    """What must be known of a text of `said` before it goes. `names` are the speakers' terms."""
    units = frozenset(mentions.units(text) if is_statement else ()) - names
    distinctive = frozenset(mentions.distinctive(text)) - names
    codes = frozenset(mentions.codes(text) - (set() if is_statement else _conventions(said)))
    return [
        Forgotten(key, tuple(each.key for each in replies_to(tree, key)), units, distinctive, codes)
        for key in (said.key, *said.corrects)  # a correction stands in for those
    ]


def _conventions(said: Message) -> set[str]:
    """Words like DOCTYPE. In a code fence or an assistant's prose, capitals mark no secret."""
    ranges = [(0, len(said.content))] if said.role == "assistant" else pasted(said.content)
    text = "\n".join(said.content[start:end] for start, end in ranges)
    return mentions.codes(text) - mentions.codes(text.lower())


def find(
    tree: Tree, forgotten: Sequence[Forgotten], names: Set[str], correction: str = ""
) -> Echoes:
    """In a tree that has lost the texts.

    If a `correction` takes their place, its words are no echo, and what tools did stays on record.
    """
    words = frozenset().union(*(each.distinctive for each in forgotten))
    codes = frozenset().union(*(each.codes for each in forgotten))
    at, before = defaultdict(list), defaultdict(list)
    for each in forgotten:
        at[each.message].append(each)
        for key in each.replies:
            before[key].append(each)
    keys, last = sorted({*mentions.holders(tree, words, codes), *at, *before}), max(at, default=0)
    facts = (tree.semantics[k] for key in keys for k in tree.semantics.by_message[key])
    stated = [tree.log.quote(fact.span) for fact in facts if _is_stated(tree, fact.key)]
    frequent = mentions.frequent(tree, words - codes)
    known = mentions.found_in([correction, stated], words) | frequent
    search = _Search(tree, frozenset(names), words, known, set(mentions.units(correction)))
    for key in keys:
        search.begin(at[key])
        if not (message := tree.log.messages.get(key)):
            continue
        # What people said loses no words. It only shows which words a later text didn't bring.
        if key < last or message.role != "user" or message.metadata or message.tool_calls:
            search.clear(message, at[key], before[key][-_MOST:])
    return search.found


@dataclass
class _Search:
    """It goes through the messages in order."""

    tree: Tree
    names: frozenset[str]
    words: frozenset[str]
    known: set[str]
    """The distinctive words that have another source than the forgotten texts."""
    corrected: set[str]
    """The units of a correction."""
    own: set[str] = field(default_factory=set)
    """The other distinctive words of statements, once they have been said."""
    codes: set[str] = field(default_factory=set)
    statements: dict[str, deque[Forgotten]] = field(
        default_factory=lambda: defaultdict(partial(deque, maxlen=_MOST))
    )
    calls: set[str | None] = field(default_factory=set)
    """The ids of the tool calls that lost words."""
    found: Echoes = field(default_factory=Echoes)

    def begin(self, forgotten: Sequence[Forgotten]) -> None:
        for each in forgotten:
            self.codes |= each.codes - self.known
            if each.units:
                self.own |= each.distinctive - self.known
                for word in each.distinctive:
                    self.statements[word].append(each)

    def clear(self, message: Message, own: list[Forgotten], near: list[Forgotten]) -> None:
        """`own` is what the message itself has lost, and `near` what it replies to."""
        ranges: list[Range] = []
        calls = message.tool_calls
        if message.role in ("assistant", "system") and not message.kind:
            ranges = self._ranges(message.content, "prose", near)
        if not self.corrected:
            if message.role == "tool":
                is_near = message.tool_call_id in self.calls or bool(near)
                ranges = self._ranges(message.content, "result", near, is_near)
            in_arguments = partial(self._ranges, place="arguments", near=near, is_near=bool(near))
            calls = tuple(redacted_call(call, in_arguments) for call in calls)
            self.calls.update(call["id"] for call in calls if call not in message.tool_calls)
        place: Place = "own metadata" if own else "metadata"
        metadata = redacted(message.metadata, partial(self._ranges, place=place, near=own or near))
        self.found.spans += [Span(message.key, *each) for each in ranges]
        if (metadata, calls) != (message.metadata, message.tool_calls):
            self.found.messages.append(replace(message, metadata=metadata, tool_calls=calls))
        left = [blank(message.content, ranges), metadata, calls]
        self.known |= mentions.found_in(left, self.words - self.known)

    def _ranges(
        self, text: str, place: Place, near: Sequence[Forgotten], is_near: bool = False
    ) -> list[Range]:
        """Single words go only from data that `is_near` a statement, and codes from any text."""
        text = mentions.unescaped(text)
        found = [(a, b) for a, b in clauses(text) if self._restates(text[a:b], place, near)]
        codes, words = self.codes, self.own if is_near else set()
        if place == "own metadata":
            codes = words = set().union(*(s.distinctive if s.units else s.codes for s in near))
        for code, start, end in mentions.grouped(text):
            if code in codes or (words and set(mentions.units(text[start:end]) or [""]) <= words):
                found.append((start, end))
        return list(merged(found))

    def _restates(self, clause: str, place: Place, near: Sequence[Forgotten]) -> bool:
        units = mentions.units(clause) if near or self.statements else []
        marks = {*units, *mentions.phrases(units)}
        alike = [each for word in marks for each in self.statements.get(word, ())]
        if not (near or alike):
            return False
        said = set(units) - set(terms(clause)).difference(substance(clause, self.names))
        if place == "own metadata":
            return bool(said) and any(said <= each.units for each in near)
        for statement, is_near in [*((s, True) for s in near), *((s, False) for s in alike)]:
            shared = said & statement.units
            if shared <= self.corrected:
                continue
            is_reply, is_distinctive = is_near and place == "prose", marks & statement.distinctive
            is_whole = len(shared) >= max(3, len(statement.units) * 2 / 3)
            if not is_distinctive:
                restates = is_reply and shared == said and is_personal(clause)
            elif place == "prose" and not (is_near or is_personal(clause) or is_foreign(clause)):
                # Headings and code share a few of a chat's usual words by chance.
                is_its_own = is_whole or not is_distinctive <= self.known
                restates = shared == said and len(shared) > 1 and is_its_own
            elif shared == said:
                is_only_value = is_reply and len(statement.units) <= 3
                is_passed_on = place == "arguments" and shared <= self.own
                restates = len(shared) > 1 or is_only_value or is_passed_on
            elif place != "prose":
                restates = is_whole
            elif is_personal(clause):
                is_most = 2 * len(shared) > len(said)
                restates = is_whole or is_most or (is_reply and bool(shared & self.own))
            else:  # in another language there is no telling whom it is about
                restates = is_reply and is_whole and not is_english(clause)
            if restates and self._rival(clause, said) < len(shared) + is_near:
                return True
        return False

    def _rival(self, clause: str, said: set[str]) -> int:
        """The most of a clause's units that one of the facts has which people stated."""
        graph = self.tree.semantics
        best = graph.keywords.search(terms(clause), _MOST).tolist()
        rivals = (graph[key].text for key in best if _is_stated(self.tree, key))
        return max((len(said.intersection(mentions.units(text))) for text in rivals), default=0)


def _is_stated(tree: Tree, semantic: int) -> bool:
    message = tree.log.messages[tree.semantics[semantic].span.message]
    return message.kind != "summary" and bool(message.role == "user" or message.kind)
