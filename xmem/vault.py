"""A vault holds the memories of many actors, in one file or database."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from xmem.admin import repair
from xmem.admin.check import of_file, of_spaces
from xmem.curation.relations import relate
from xmem.errors import DamageError, InputError, explain
from xmem.hierarchy.builder import Builder, ClauseBuilder
from xmem.hierarchy.linking import Judge
from xmem.hierarchy.llm.builder import LLMBuilder
from xmem.hierarchy.objective import OBJECTIVES, Objective
from xmem.hierarchy.parts import WriteParts
from xmem.inputs import check_choice, parse_name, parse_path
from xmem.memory import Memory
from xmem.models.classifier import Classifier, built_in_classifier
from xmem.models.embedder import DEFAULT_EMBEDDER, Embedder, SizedEmbedder
from xmem.models.entailment import DEFAULT_ENTAILMENT, CrossEncoderEntailment, Entailment
from xmem.models.named import as_embedder, as_reader
from xmem.models.reader import DEFAULT_READER, Reader
from xmem.models.reranker import CrossEncoderReranker, Reranker
from xmem.nodes import Address
from xmem.outside.cache import Cache
from xmem.outside.services import Services, as_cache, as_index
from xmem.results import Fault
from xmem.retrieval.gate import Gate, UncertaintyGate
from xmem.retrieval.parts import ReadParts
from xmem.retrieval.probe import MEASURES, Uncertainty
from xmem.retrieval.prompt import AnswerPrompt, short_answer
from xmem.retrieval.ranker import Ranker, built_in_ranker
from xmem.retrieval.selection import GreedyCoverage, Selector
from xmem.settings import Settings
from xmem.space import Spaces, load
from xmem.space_set import SpaceSet
from xmem.storage.store import Store
from xmem.storage.tokens import Tokens

Location = str | os.PathLike[str]


class Vault:
    """The memories of many actors. `xmem.open` opens a vault, and makes it if it isn't there.

    Models are given by name (see docs/models.md) or as objects, and load at their first use. The
    arguments from `builder` to `answer_prompt` replace parts of the method: see docs/extending.md.

    Args:
        location: A path, a `postgresql://` URL or `":memory:"`.
        embedder: Makes the vectors. A vault refuses one with another name or size than its own.
        reader: Answers questions. Its tokenizer counts the budget.
        prober: Takes the reader's place in the gate.
        reranker: A cross-encoder that orders the best results of `search` again.
        entailment: Helps the built-in judge, whose weights were fitted to the default.
        settings: A `Settings`, or a dict of the same shape. The vault records those for writing
            with its next write, and they then hold until it is given others.
        builder: Writes facts, episode summaries and theme labels. By default no LLM does.
        classifier: Cuts a message into clauses, and tells whose words each is and of what kind.
        judge: Tells whether a statement updates, repeats or narrows an earlier one.
        objective: Chooses among splits and merges. It overrides the setting `themes.moves`.
        ranker: Scores the candidates. It overrides `ranking.weights`.
        selector: Stage I. It overrides `selection.alpha` and `selection.coverage`.
        gate: Stage II. It overrides the `gate` settings, except `enabled` and `measure`.
        uncertainty: Measures how unsure a reply was. It overrides `gate.measure`.
        answer_prompt: Writes the reader's prompt around a context.
        index: Qdrant's URL, a `QdrantClient` or an `Index`.
        cache: A `redis://`, `rediss://` or `unix://` URL, or a `Cache`.

    Examples:
        >>> with xmem.open("memory.db", settings={"budget": 300}) as vault:
        ...     vault.memory("ana").add({"id": "m1", "content": "I keep bees."})
        ...     vault.actors()
        ['m1']
        ['ana']
    """

    def __init__(
        self,
        location: Location,
        *,
        embedder: str | Embedder = DEFAULT_EMBEDDER,
        reader: str | Reader = DEFAULT_READER,
        prober: str | Reader | None = None,
        reranker: str | Reranker | None = None,
        entailment: str | Entailment = DEFAULT_ENTAILMENT,
        settings: Settings | Mapping[str, Any] | None = None,
        builder: Builder | None = None,
        classifier: Classifier | None = None,
        judge: Judge | None = None,
        objective: Objective | None = None,
        ranker: Ranker | None = None,
        selector: Selector | None = None,
        gate: Gate | None = None,
        uncertainty: Uncertainty | None = None,
        answer_prompt: AnswerPrompt | None = None,
        index: str | Any = None,
        cache: str | Cache | None = None,
    ) -> None:
        chosen = _settings(settings, {})
        _check_callable(judge=judge, objective=objective, ranker=ranker, selector=selector)
        _check_callable(gate=gate, uncertainty=uncertainty, answer_prompt=answer_prompt)
        _check_callable(classifier=classifier)
        embedder, classifier = as_embedder(embedder), classifier or built_in_classifier()
        # The reader as its own prober would be loaded twice, and asked again for its answer.
        prober = None if prober is None or prober == reader else as_reader(prober)
        reader = as_reader(reader, probes=prober is None)
        reranker = CrossEncoderReranker(reranker) if isinstance(reranker, str) else reranker
        if isinstance(entailment, str):
            entailment = CrossEncoderEntailment(entailment)
        cache, index = as_cache(cache), as_index(index)
        self._store = Store(parse_path(location), embedder.name)
        with ExitStack() as on_failure:
            on_failure.callback(self._store.close)
            self._store.migrate()
            self._store.recover()
            self.settings = settings = _settings(chosen, recorded := self._store.settings())
            if self.settings.for_writing() != recorded:
                self._store.write_with(self.settings.for_writing())
            embedder = SizedEmbedder(embedder, self._store.check_size)
            if isinstance(builder, LLMBuilder):
                builder = builder.under(settings.semantics, classifier)
            self._parts = WriteParts(
                embedder=embedder,
                builder=builder or ClauseBuilder(settings.semantics, classifier),
                classifier=classifier,
                judge=judge or partial(relate, model=entailment),
                objective=objective or OBJECTIVES[settings.themes.moves],
                settings=settings,
            )
            selection = settings.selection
            read_parts = ReadParts(
                embedder=embedder,
                classifier=classifier,
                ranker=ranker or built_in_ranker(settings.ranking.weights),
                selector=selector or GreedyCoverage(selection.alpha, selection.coverage),
                gate=gate or UncertaintyGate(settings.gate),
                uncertainty=uncertainty or MEASURES[settings.gate.measure],
                answer_prompt=answer_prompt or short_answer,
                reader=reader,
                prober=prober,
                reranker=reranker,
                settings=settings,
            )
            self._services = Services(self._store, read_parts, cache, index)
            on_failure.pop_all()
        self._spaces = Spaces(self._store, self._services, self.settings)

    def memory(
        self,
        actor: str,
        *,
        agent: str | None = None,
        session: str | None = None,
        pools: Iterable[str] = (),
        write: Literal["actor", "agent", "session"] | None = None,
    ) -> Memory:
        """One actor's memory. It can reach no other actor's.

        Args:
            actor: Whose memory it is.
            agent: Also read what is private to this agent.
            session: Also read what lasts only until `end_session`.
            pools: Shared pools to read as well. This memory never changes them.
            write: The scope to write to. By default it is the narrowest one that is named.

        Examples:
            >>> coach = vault.memory("ana", agent="coach")
            >>> coach.remember("Ana runs on Sundays.")
            '@agent:coach/semantic:1'
            >>> vault.memory("ana").semantics()
            []
        """
        return self._memory(*scoped(actor, agent, session, pools, write))

    def pool(self, name: str) -> Memory:
        """A shared pool, which belongs to no actor."""
        address = Address(pool=parse_name(name, "pool"))
        return self._memory([address], address)

    @property
    def tokens(self) -> Tokens:
        """The tokens that HTTP servers of this vault accept."""
        return Tokens(self._store)

    def actors(self) -> list[str]:
        """The names of the actors that have been written to, in order."""
        return sorted({address.actor for address in self._store.addresses()} - {""})

    def pools(self) -> list[str]:
        """The names of the pools that have been written to, in order."""
        return sorted({address.pool for address in self._store.addresses()} - {""})

    def spaces(self) -> list[Address]:
        """The address of each scope that has been written to."""
        return self._store.addresses()

    def drop(self, actor: str) -> bool:
        """Erase all of an actor's scopes. Returns whether there was any."""
        return self._drop(actor=actor)

    def drop_agent(self, actor: str, agent: str) -> bool:
        """Erase what is private to one of an actor's agents. Returns whether there was any."""
        return self._drop(actor=actor, agent=agent)

    def drop_pool(self, name: str) -> bool:
        """Erase a pool. Returns whether there was one."""
        return self._drop(pool=name)

    def end_session(self, actor: str, session: str) -> bool:
        """Erase what was kept for this session only, by any agent."""
        return self._drop(actor=actor, session=session)

    def close(self) -> None:
        """Close the database, and free the RAM of the spaces. A `with` block does this for you."""
        self._services.close()
        self._store.close()
        self._spaces.unload()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _memory(self, readable: Iterable[Address], own: Address) -> Memory:
        addresses = list(dict.fromkeys(readable))
        spaces = self._spaces.together(addresses)
        handed = SpaceSet(spaces, spaces[addresses.index(own)])
        return Memory(handed, self._parts, partial(self._services.read_parts, addresses))

    def _drop(self, **given: str) -> bool:
        parts = {part: parse_name(name, part) for part, name in given.items()}
        try:
            return self._store.drop(**parts)
        finally:
            self._spaces.unload(**parts)
            self._services.dropped(Address(**parts))


def _settings(given: Settings | Mapping[str, Any] | None, recorded: dict[str, Any]) -> Settings:
    try:
        return Settings.model_validate(given or {}).over(recorded)
    except ValidationError as error:
        raise InputError(f"Settings: {explain(error)}.") from None


def _check_callable(**parts: object) -> None:
    for name, part in parts.items():
        if not (part is None or callable(part)):
            raise InputError(f"{name} takes a function, or an object that can be called.")


def scoped(
    actor: str, agent: str | None, session: str | None, pools: Iterable[str], write: str | None
) -> tuple[list[Address], Address]:
    """What an actor's memory reads, and what it writes to."""
    address = Address(parse_name(actor, "actor"))
    scopes = {"actor": address}
    if agent is not None:
        scopes["agent"] = address = address._replace(agent=parse_name(agent, "agent"))
    if session is not None:
        scopes["session"] = address = address._replace(session=parse_name(session, "session"))
    if write is not None:
        check_choice("scope to write to", write, scopes)
    names = [pools] if isinstance(pools, str) else pools
    shared = [Address(pool=parse_name(name, "pool")) for name in names]
    return [*scopes.values(), *shared], scopes[write] if write else address


def embedder_of(location: Location) -> str:
    """The name of the embedder that a vault was made with."""
    with closing(Store(parse_path(location), None)) as store:
        return store.embedder


def reembed(location: Location, embedder: str | Embedder) -> None:
    """Move a vault to another embedder.

    All new vectors are computed first, and then committed in one transaction. If the call is
    interrupted, the vault is as it was.

    Args:
        location: The vault's path or URL.
        embedder: The new embedder, by name or as an object.
    """
    embedder = as_embedder(embedder)
    store = Store(parse_path(location), None)
    try:
        store.migrate()
        changes = {}
        for address in store.addresses():
            version, tree = load(store, address)
            changes[address] = version, repair.reembedded(tree, embedder)
        store.switch_embedder(embedder.name, changes)
    finally:
        store.close()


def check(location: Location, rebuild: bool = False, **options: Any) -> list[Fault]:
    """Verify a vault, which may be in use. No model is loaded unless it is rebuilt.

    Args:
        location: The vault's path or URL.
        rebuild: Also derive every space again from its messages and from what users did.
        **options: For a rebuild, the arguments of `xmem.open`, such as `embedder`.

    Returns:
        What is wrong. After a rebuild, what is still wrong and what was lost.

    Examples:
        >>> xmem.open("memory.db").close()
        >>> xmem.check("memory.db")
        []
    """
    try:
        store = Store(parse_path(location), None)
    except DamageError as error:
        return [Fault(None, str(error), False)]
    with closing(store):
        if faults := of_file(store):
            return faults  # writing to a corrupt file could only make it worse
        store.migrate()
        if rebuild:
            with Vault(location, **options) as vault:
                faults = repair.salvage(vault._store, vault._parts)
        if not (faults := faults + of_spaces(store)):
            store.scrub()  # as opening it would
        return faults


def backup(location: Location, to: Location) -> None:
    """Copy a vault as it is at one moment, while others go on using it.

    Args:
        location: The vault's path. For PostgreSQL, use `pg_dump`.
        to: The path of the copy, which must not exist.

    Examples:
        >>> with xmem.open("memory.db") as vault:
        ...     ids = vault.memory("ana").add("I keep bees.")
        ...     xmem.backup("memory.db", "monday.db")
        >>> with xmem.open("monday.db") as copy:
        ...     copy.actors()
        ['ana']
    """
    with closing(Store(parse_path(location), None)) as store:
        store.backup(Path(parse_path(to)))
