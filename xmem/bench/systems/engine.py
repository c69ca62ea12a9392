"""xmem itself, through the same calls that an application makes."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import SkipValidation, validate_call

from xmem.bench.cache import digest, source_digest
from xmem.bench.identity import identity
from xmem.bench.metered import Cost, Models
from xmem.bench.systems import Retrieved
from xmem.data.benchmark import Query
from xmem.data.files import cache_folder
from xmem.settings import Settings
from xmem.vault import Vault

_ACTOR = "conversation"
_WRITE_PATH = ("hierarchy/*.py", "storage/*.py", "inputs.py", "nodes.py", "text.py")


class Xmem:
    """`builder` and `gate` take objects of your own, each named in the config by a `_target_`."""

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        models: SkipValidation[Models],
        settings: Settings,
        builder: Any = None,
        gate: Any = None,
    ) -> None:
        self._models, self._settings, self._builder, self._gate = models, settings, builder, gate
        self._vault: Vault | None = None

    def remember(self, messages: list[dict[str, Any]]) -> None:
        self.close()
        self._vault = self._open(self._built(messages))
        self._memory = self._vault.memory(_ACTOR)
        self._memory.growth()  # loads the tree now, and not during the first question

    def rank(self, query: Query, k: int) -> list[str]:
        found = self._memory.search(query.text, k=k, now=query.now, speaker=query.speaker)
        return [item.id for item in found]

    def retrieve(self, query: Query) -> Retrieved:
        if self._models.retrieval_only:
            recall = self._memory.recall(
                query.text, gate=False, now=query.now, speaker=query.speaker
            )
            text = None
        else:
            answer = self._memory.ask(query.text, now=query.now, speaker=query.speaker)
            recall, text = answer.recall, answer.text
        sources = [source for item in recall.items for source in item.sources]
        return Retrieved(recall.text, sources, text, recall.trace)

    def describe(self) -> dict[str, Any]:
        memory = self._memory
        return {
            "messages": len(memory.messages()),
            "episodes": len(memory.episodes()),
            "theme_sizes": Counter(sorted(len(theme.children) for theme in memory.themes())),
            "growth": [asdict(point) for point in memory.growth()],
        }

    def close(self) -> None:
        if self._vault:
            self._vault.close()

    def _open(self, path: Path) -> Vault:
        return Vault(
            path,
            embedder=self._models.embedder,
            reader=self._models.reader,
            settings=self._settings,
            builder=self._builder,
            gate=self._gate,
        )

    def _built(self, messages: list[dict[str, Any]]) -> Path:
        """The conversation's vault, from the cache if it is there. It is charged either way."""
        key = digest(
            messages,
            self._models.embedder.identity,
            self._settings.model_dump(include={"episodes", "semantics", "themes"}),
            self._builder and identity(self._builder),
            source_digest(*_WRITE_PATH),
        )
        folder = cache_folder() / "memories" / key
        folder.mkdir(parents=True, exist_ok=True)
        path, bill = folder / "vault.db", folder / "cost.json"
        with FileLock(folder / "lock"):
            if bill.exists():
                self._models.meter.charge(Cost(**json.loads(bill.read_text())))
                return path
            for left in folder.glob("vault.db*"):  # by a build that was killed
                left.unlink()
            with self._models.meter.measuring() as cost, self._open(path) as vault:
                vault.memory(_ACTOR).add(messages)
            draft = folder / "cost.tmp"
            draft.write_text(json.dumps(asdict(cost)))
            draft.replace(bill)
        return path
