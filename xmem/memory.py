"""One actor's verbs."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, Unpack, get_args

from xmem.admin import branches, edits
from xmem.agent.budget import PromptRequest, compose
from xmem.chats import reimport
from xmem.controls import Controls
from xmem.errors import InputError, NotFoundError
from xmem.hierarchy import pipeline as writing
from xmem.hierarchy.llm.builder import ReplyCache
from xmem.hierarchy.parts import WriteParts
from xmem.inputs import (
    Given,
    check_choice,
    check_count,
    check_query,
    parse_messages,
    parse_name,
    parse_time,
)
from xmem.listings import Listings
from xmem.nodes import Level
from xmem.results import Added, AgentPrompt, Answer, Ids, Item, Recall
from xmem.retrieval import pipeline as reading
from xmem.retrieval import profile as profiles
from xmem.retrieval.parts import ReadParts
from xmem.retrieval.request import Options, parse_request
from xmem.retrieval.search import search
from xmem.space_set import SpaceSet, qualified_ids
from xmem.tree.tree import Tree

_log = logging.getLogger(__name__)


class Memory(Listings, Controls):
    """One actor's memory, as `Vault.memory` gives it, or a pool, as `Vault.pool` does."""

    def __init__(
        self, spaces: SpaceSet, parts: WriteParts, read_parts: Callable[[], ReadParts]
    ) -> None:
        super().__init__(spaces, parts)
        # A read takes them before it looks at any tree, as their cache goes by that moment.
        self._read_parts = read_parts

    def add(
        self,
        messages: Given | Iterable[Given],
        session: str | None = None,
        branch: str | None = None,
        *,
        extract: bool = True,
    ) -> Ids:
        """Store up to 100,000 messages, either all or none. Every later read sees them.

        Args:
            messages: One or more strings, or dicts with the keys in docs/library.md#add-messages.
            session: The session of those messages that name none.
            branch: The branch of those messages that name none.
            extract: With False they are stored and searched, but make no semantics. That suits
                documents and logs.

        Returns:
            Their ids. A message whose id is stored, or was forgotten, is passed over.

        Raises:
            InputError: If a stored id comes with other text, another speaker or another role.

        Examples:
            >>> ana.add([{"id": "m1", "content": "I keep bees."}], session="s1")
            ['m1']
        """
        space = self._spaces.own
        parsed = parse_messages(messages, self._session(session), branch, extract)
        replies: ReplyCache = {}

        def add(tree: Tree) -> Ids:
            given = [message.id for message in parsed]
            forgotten = dict.fromkeys(id for id in given if tree.log.has_forgotten(id))
            known = dict.fromkeys(
                id for id in given if id in tree.log.key_of and id not in forgotten
            )
            writing.add(tree, self._parts, parsed, replies)
            ids = Ids(qualified_ids(space, given))
            ids.known = list(qualified_ids(space, known))
            ids.forgotten = list(qualified_ids(space, forgotten))
            return ids

        if (ids := space.write(add)).forgotten:
            # No text is left to compare, so these may have been new messages.
            _log.warning("add passed over %d ids of forgotten text.", len(ids.forgotten))
        return ids

    def add_conversations(
        self,
        conversations: reimport.Conversations,
        session: str | None = None,
        branch: str | None = None,
        *,
        unsure: reimport.Unsure = "refuse",
        extract: bool = True,
    ) -> Added:
        """Store what is new in conversations that may have been added before, with or without ids.

        Args:
            conversations: Lists of messages, such as `read_chat` gives.
            session: As in `add`.
            branch: As in `add`.
            unsure: Whether to "refuse", "skip" or "add" a message that may be a forgotten one.
                "skip" also leaves out a message whose id is stored with other words.
            extract: As in `add`.
        """
        check_choice("value of unsure", unsure, get_args(reimport.Unsure))
        space, session = self._spaces.own, self._session(session)
        parsed = reimport.parse(conversations, branch, extract)
        replies: ReplyCache = {}

        def add(tree: Tree) -> Added:
            found = reimport.identified(tree, parsed, session, unsure)
            new = {
                id for id in found.ids if id not in tree.log.key_of and id not in tree.log.forgotten
            }
            forgotten = sum(id in tree.log.forgotten for id in found.ids)
            writing.add(tree, self._parts, found.messages, replies)
            return Added(list(qualified_ids(space, found.ids)), len(new), forgotten, found.skipped)

        return space.write(add)

    def remember(
        self,
        text: str,
        kind: Literal["fact", "preference", "state", "procedure"] = "fact",
        *,
        speaker: str | None = None,
        time: datetime | str | None = None,
        session: str | None = None,
        category: str | None = None,
        weight: float | None = None,
        pinned: bool = False,
        metadata: dict[str, Any] | None = None,
        replaces: str | Item | None = None,
    ) -> str:
        """Store one semantic, even one that the builder would pass over, and return its id.

        Args:
            text: The statement. Unless it is a procedure, its relative dates are resolved.
            kind: How it lasts and fades: see docs/curation.md#kinds.
            speaker: Who says it.
            time: When it was said. By default, now.
            session: The session that its source message belongs to.
            category: A category to put it in, as `categorise` would.
            weight: As in `weigh`.
            pinned: As in `pin`.
            metadata: JSON values to keep with its source message.
            replaces: A semantic of the same scope that this one retires, whatever the judge thinks.
        """
        check_choice("kind", kind, ("fact", "preference", "state", "procedure"))
        space = self._spaces.own
        fields = {"name": speaker, "time": time, "metadata": metadata}
        message = edits.stated(text, kind, self._session(session), **fields)
        home, old = (space, None) if replaces is None else self._spaces.locate(replaces)
        if home is not space:
            raise InputError("A semantic can replace only one of the scope that it is written to.")
        return space.address.prefix + space.write(
            lambda tree: edits.remember(tree, self._parts, message, category, weight, pinned, old)
        )

    def fork(self, session: str, branch: str, *, parent: str | None = None) -> None:
        """Start a branch that shares all that the session, or its `parent` branch, holds now."""
        session, branch = parse_name(session, "session"), parse_name(branch, "branch")
        parent = None if parent is None else parse_name(parent, "parent")
        self._spaces.own.write(lambda tree: branches.fork(tree, session, branch, parent))

    def working(
        self, session: str | None = None, branch: str | None = None, turns: int = 10
    ) -> list[Item]:
        """A branch's last turns, oldest first. A tool call and its results are one turn."""
        check_count("turns", turns)
        thread = self._session(session), None if branch is None else parse_name(branch, "branch")
        return self._spaces.gather(lambda tree: branches.recent(tree, thread, turns), own=True)

    def search(
        self, query: str, level: Level = "message", k: int = 20, **options: Unpack[Options]
    ) -> list[Item]:
        """The `k` best items of a level, best first, each with a `score`. No reader is called.

        Args:
            query: A question, or a few words.
            level: "message", "episode", "semantic" or "theme".
            k: The most items to return.
            **options: The time of asking, the asker and filters: see `Options`.

        Examples:
            >>> ids = ana.add(["I keep bees.", "My sister lives in Lund."])
            >>> ana.search("honey", k=1)[0].text
            'I keep bees.'
        """
        request = parse_request(query, options)
        check_choice("level", level, get_args(Level))
        check_count("k", k)
        parts = self._read_parts()
        with self._spaces.reading() as trees:
            return search(trees, request, parts, level, k)

    def recall(
        self,
        query: str,
        budget: int | None = None,
        *,
        gate: bool | None = None,
        count_tokens: Callable[[str], int] | None = None,
        **options: Unpack[Options],
    ) -> Recall:
        """A context for a prompt, with the items in it and a trace of how they were chosen.

        It is empty if nothing in the memory bears on the query.

        Args:
            query: What the context is for.
            budget: The most tokens in the context. By default, the setting `budget`.
            gate: With False, no reader is loaded, and evidence is added while it fits.
            count_tokens: Counts the budget in place of the reader's tokenizer.
            **options: As in `search`.

        Examples:
            >>> ids = ana.add({"name": "Ana", "content": "I keep bees.", "time": "2024-03-09"})
            >>> ana.recall("What does Ana keep?", gate=False).text
            '[9 March 2024] Ana: I keep bees.'
        """
        request, limits = parse_request(query, options), _limits(budget, gate, count_tokens)
        parts = self._read_parts()
        with self._spaces.reading() as trees:
            plan = reading.stage_one(trees, request, parts)
        return reading.recall(plan, parts, limits)

    def ask(
        self,
        question: str,
        budget: int | None = None,
        *,
        gate: bool | None = None,
        decline: bool = True,
        **options: Unpack[Options],
    ) -> Answer:
        """The reader's answer from the recalled context, unless that doesn't answer the question.

        Args:
            question: What to answer.
            budget: As in `recall`.
            gate: With False, evidence is added while it fits.
            decline: With False, `text` is always the `guess`, which saves a call of the reader.
            **options: As in `search`.

        Examples:
            >>> ids = ana.add({"name": "Ana", "content": "My sister lives in Lund."})
            >>> ana.ask("Where does my sister live?").text
            'Lund'
        """
        request, limits = parse_request(question, options), _limits(budget, gate)
        return reading.ask(self._spaces.reading(), request, self._read_parts(), limits, decline)

    def profile(
        self,
        budget: int | None = None,
        *,
        speaker: str | None = None,
        now: datetime | str | None = None,
        count_tokens: Callable[[str], int] | None = None,
    ) -> Recall:
        """Who this is: current, lasting facts by theme, the important first. No reader is called.

        Args:
            budget: As in `recall`.
            speaker: Whose facts to give. Among several speakers, the default is the one with the
                actor's name, or else all of them.
            now: The present, by which states lapse. By default, the latest message's time.
            count_tokens: As in `recall`.

        Examples:
            >>> ids = ana.add({"name": "Ana", "content": "I keep bees."})
            >>> ana.profile(budget=100).text
            '[bees] Ana: I keep bees.'
        """
        request = parse_request("profile", {"now": now, "speaker": speaker})
        limits, parts = _limits(budget, False, count_tokens), self._read_parts()
        with self._spaces.reading() as trees:
            offered = profiles.points(
                trees, request, self._spaces.own.address.actor, parts.embedder
            )
        budget = parts.settings.budget if budget is None else budget
        return profiles.profile(offered, budget, limits.count_tokens or parts.reader.count_tokens)

    def prompt(
        self,
        query: str | None = None,
        budget: int | None = None,
        *,
        session: str | None = None,
        branch: str | None = None,
        turns: int = 10,
        gate: bool | None = None,
        count_tokens: Callable[[str], int] | None = None,
        record_use: bool = True,
        now: datetime | str | None = None,
        speaker: str | None = None,
    ) -> AgentPrompt:
        """An agent's chat messages: procedures, preferences, recalled memory and the last turns.

        Args:
            query: By default, the user's latest turn. Another ends the messages and isn't stored.
            budget: The most tokens in all messages. By default, the setting `prompt.budget`.
            session: The session whose last turns are given.
            branch: The branch of that session.
            turns: The most turns to give.
            gate: Whether to probe the reader. By default, the setting `prompt.gate`.
            count_tokens: As in `recall`.
            record_use: Whether to record a use of what was recalled. No other read does that.
            now: When the prompt is made. By default, the clock's time.
            speaker: The user, whose preferences alone are given. Among several speakers, the
                default is the one with the actor's name, or else the last to speak.
        """
        if query is not None:
            check_query(query)
        if budget is not None:
            check_count("budget", budget)
        actor = self._spaces.own.address.actor
        request = PromptRequest(query, budget, gate, count_tokens, parse_time(now), speaker, actor)
        parts = self._read_parts()
        recent = self.working(session, branch, turns)
        made = compose(parts, self._spaces.reading, recent, request)
        if record_use:
            with suppress(NotFoundError):  # another writer has just forgotten one of them
                self.use(made.recall.items, now=now)
        return made

    def _session(self, given: str | None) -> str | None:
        return self._spaces.session if given is None else parse_name(given, "session")


def _limits(
    budget: int | None, gate: bool | None, count_tokens: Callable[[str], int] | None = None
) -> reading.Limits:
    if budget is not None:
        check_count("budget", budget)
    return reading.Limits(budget, gate, count_tokens)
