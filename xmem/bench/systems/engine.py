"""xmem itself, through the same calls that an application makes."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import PositiveInt, SkipValidation, validate_call

from xmem.bench.metered import Cost, Models
from xmem.bench.systems import Retrieved
from xmem.data.benchmark import Query
from xmem.errors import InputError
from xmem.fingerprint import digest, fingerprint, source_digest
from xmem.hierarchy.llm.builder import LLMBuilder
from xmem.memory import Memory
from xmem.results import Item
from xmem.settings import CurationSettings, Settings
from xmem.vault import Vault

Part = Callable[..., Any] | None
ACTOR = "conversation"
# All the code that can shape a tree, besides the models and the parts that are given.
_WRITE_PATH = (
    "*.py",
    "hierarchy",
    "tree",
    "curation",
    "english",
    "storage",
    "bench/systems/engine.py",
)
_WRITE_PARTS = ("builder", "classifier", "judge", "objective")


class Xmem:
    """It takes the parts that `xmem.open` takes, under the same names. `builder` may also be
    `rule` or `llm`. The answer prompt is the run's.

    `reply_tokens` replaces the LLM builder's own bound on a reply. With `group_by="episode"` the
    memory is the same, and its episodes are scored in the place of its themes.
    """

    batches = True
    # Any attribute but these is a subclass's setting.
    probes: bool
    needs_logprobs: bool
    uses_llm: bool
    _models: Models
    _settings: Settings
    _parts: dict[str, Any]
    _group_by: str
    _key: str
    _vault: Vault | None
    _memory: Memory

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        models: SkipValidation[Models],
        settings: Settings,
        builder: Any = "rule",
        gate: Part = None,
        reply_tokens: PositiveInt | None = None,
        judge: Part = None,
        objective: Part = None,
        ranker: Part = None,
        selector: Part = None,
        uncertainty: Part = None,
        classifier: Part = None,
        group_by: Literal["theme", "episode"] = "theme",
    ) -> None:
        if models.dry_run:  # the entailment model has no stub
            off = CurationSettings(supersede=False, consolidate=False)
            settings = settings.model_copy(update={"curation": off})
        self._models, self._settings, self._vault = models, settings, None
        self.probes = settings.gate.enabled and not models.retrieval_only
        self.needs_logprobs = uncertainty is None  # another measure may only sample
        self.uses_llm = builder == "llm"
        self._group_by = group_by
        parts = {
            "builder": _builder(builder, models, reply_tokens),
            # One's own may load a model too, so a dry run has the stub in its place.
            "classifier": models.classifier if models.dry_run else classifier or models.classifier,
            "judge": judge,
            "objective": objective,
            "ranker": ranker,
            "selector": selector,
            "gate": gate,
            "uncertainty": uncertainty,
        }
        self._parts = {name: part for name, part in parts.items() if part is not None}

    def remember(self, messages: list[dict[str, Any]]) -> None:
        self.close()
        self._key = self._key_of(messages)
        self._vault = self.open(self._built(messages))
        self._memory = self._vault.memory(ACTOR)
        self._memory.growth()  # loads the tree now, and not during the first question

    def rank(self, query: Query, k: int) -> list[str]:
        found = self._memory.search(query.text, k=k, now=query.now, speaker=query.speaker)
        return [item.id for item in found]

    def retrieve(self, query: Query) -> Retrieved:
        if self._models.retrieval_only:
            recall = self._memory.recall(
                query.text, gate=False, now=query.now, speaker=query.speaker
            )
            text, cut, confidence = None, False, None
        else:
            answer = self._memory.ask(
                query.text, decline=False, now=query.now, speaker=query.speaker
            )
            recall, text = answer.recall, answer.text
            cut, confidence = answer.cut, answer.confidence
        sources = [source for item in recall.items for source in item.sources]
        return Retrieved(recall.text, sources, text, recall.trace, cut=cut, confidence=confidence)

    def groups(self) -> list[list[str]]:
        memory = self._memory
        messages = {message.id: message for message in memory.messages()}
        themes = [
            [_source(memory.get(id), messages) for id in theme.children]
            for theme in memory.themes()
        ]
        if self._group_by == "theme":
            return themes
        episode_of = {id: episode.id for episode in memory.episodes() for id in episode.children}
        episodes = defaultdict(list)
        for theme in themes:
            for source in theme:
                episodes[episode_of[source]].append(source)
        return list(episodes.values())

    def describe(self) -> dict[str, Any]:
        memory = self._memory
        facts = {
            "vault": self._key,
            "messages": len(memory.messages()),
            "episodes": len(memory.episodes()),
            "theme_sizes": Counter(sorted(len(theme.children) for theme in memory.themes())),
            "growth": [asdict(point) for point in memory.growth()],
        }
        return facts | ({"llm": memory.build_counts()} if self.uses_llm else {})

    def close(self) -> None:
        if self._vault:
            self._vault.close()

    def open(self, path: Path) -> Vault:
        """A vault with this system's models, settings and parts."""
        return Vault(
            path,
            embedder=self._models.embedder,
            reader=self._models.reader,
            prober=self._models.other_prober,
            entailment=self._models.entailment,
            settings=self._settings,
            answer_prompt=self._models.answer_prompt,
            **self._parts,
        )

    def _key_of(self, messages: list[dict[str, Any]]) -> str:
        """All that shapes the tree, and nothing that only reads it."""
        curation, models = self._settings.curation, self._models
        reads_pairs = (curation.supersede or curation.consolidate) and "judge" not in self._parts
        own = {key: value for key, value in vars(self).items() if key not in Xmem.__annotations__}
        return digest(
            messages,
            models.embedder.identity,
            models.entailment.identity if reads_pairs else None,
            self._settings.model_dump(include={"episodes", "semantics", "curation", "themes"}),
            [fingerprint(self._parts.get(name)) for name in _WRITE_PARTS],
            None if type(self) is Xmem else fingerprint((type(self), own)),
            source_digest(*_WRITE_PATH),
        )

    def _built(self, messages: list[dict[str, Any]]) -> Path:
        """The conversation's vault, from the cache if it is there. It is charged either way."""
        path = self._models.cache.vault(self._key)
        folder, bill = path.parent, path.with_name("cost.json")
        folder.mkdir(parents=True, exist_ok=True)
        with self._models.meter.paused():  # another job may be building it, and the bill tells that
            locked = FileLock(folder / "lock").acquire()
        with locked:
            if bill.exists():
                self._models.meter.charge(Cost(**json.loads(bill.read_text())))
                return path
            for left in folder.glob("vault.db*"):  # by a build that was killed
                left.unlink()
            with self._models.meter.measuring() as cost, self.open(path) as vault:
                vault.memory(ACTOR).add(messages)
            draft = folder / "cost.tmp"
            draft.write_text(json.dumps(asdict(cost)))
            draft.replace(bill)
        return path


def _source(semantic: Item, messages: dict[str, Item]) -> str:
    """The message that states it. Its other sources come before that one, as a question does, or
    repeat it at another time."""

    def place(item: Item) -> tuple[object, ...]:
        return item.session, item.time, item.speaker

    return max(reversed(semantic.sources), key=lambda id: place(messages[id]) == place(semantic))


def _builder(given: Any, models: Models, reply_tokens: int | None) -> Any:
    if given == "llm":
        models.llm.require_free_text("llm")
        return LLMBuilder(models.llm, **({"max_tokens": reply_tokens} if reply_tokens else {}))
    if given != "rule" and isinstance(given, str):
        raise InputError(f"Config: builder is rule, llm or a _target_, not {given!r}.")
    return None if given == "rule" else given
