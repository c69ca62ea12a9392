"""The models of a run, each in its role, and the systems that are made with them."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from xmem.bench import specs
from xmem.bench.batching import Batcher
from xmem.bench.cache import Cache
from xmem.bench.config import Config
from xmem.bench.metered import (
    Meter,
    MeteredClassifier,
    MeteredEmbedder,
    MeteredEntailment,
    MeteredReader,
    MeteredReranker,
    Models,
)
from xmem.bench.specs import Spec
from xmem.bench.systems import Oracle, System
from xmem.errors import InputError
from xmem.fingerprint import fingerprint, model_fingerprint
from xmem.models.server import ServerModel
from xmem.retrieval.prompt import AnswerPrompt, short_answer

_TRIAL = "Name two colours."
_WRAPPERS = {
    "embedder": MeteredEmbedder,
    "reranker": MeteredReranker,
    "entailment": MeteredEntailment,
    "classifier": MeteredClassifier,
}
_ENTAILMENT = {"_target_": "xmem.models.entailment.CrossEncoderEntailment"}
_CLASSIFIER = {"_target_": "xmem.models.classifier.ClauseClassifier"}
# A worker keeps its models from one job to the next, and roles that share a config share weights.
_made: dict[tuple[str, str], Any] = {}


class Roles:
    """`stub` takes a role, its config and its model, and gives what to call in its place."""

    def __init__(
        self,
        config: Config,
        replies: Cache | None = None,
        stub: Callable[[str, Spec, Any], Any] | None = None,
    ) -> None:
        self._config, self._stub = config, stub
        self.meter, self._replies = Meter(), replies or Cache()
        self.batcher = Batcher(config.batch)
        self._metered: dict[str, Any] = {}
        self.embedder: MeteredEmbedder = self._model("embedder", config.embedder)
        self.reader: MeteredReader = self._model("reader", _answering(config.reader))
        self.answer_prompt = _answer_prompt(config.reader)
        self.judge: MeteredReader | None = None
        if config.judge:
            self.judge = self._model("judge", _answering(config.judge))
            self.judge.require_free_text("judge")

    def system(self, name: str) -> System | Oracle:
        system = self._system(name, self.models(name))
        if getattr(system, "probes", True):
            return system
        return self._system(
            name, replace(self.models(name), reader=self.reader, prober=self.reader)
        )

    def models(self, system: str) -> Models:
        config, own = self._config, self._config.spec(system)
        spec = own.get("prober") or config.prober or config.reader.get("prober") or config.reader
        if not isinstance(spec, dict):
            raise InputError(
                f"Config: in a file, name a prober under defaults: "
                f"/reader@system.{system}.prober: {spec}"
            )
        is_reader = _key(spec) == _key(config.reader)
        prober = self._model("reader" if is_reader else "prober", spec)
        return Models(
            self.embedder,
            prober if is_reader else self.reader,
            self._model("reranker", config.reranker),
            prober,
            self._model("llm", _answering(config.llm or config.reader)),
            self._model("entailment", _ENTAILMENT),
            self._model("classifier", _CLASSIFIER),
            self.meter,
            self._replies,
            self._config.retrieval_only,
            dry_run=self._stub is not None,
            answer_prompt=self.answer_prompt,
        )

    def check_servers(self) -> None:
        """One uncached request to each, as a missing key, server or log-probability would
        otherwise fail question after question, perhaps after hours of building."""
        probers: list[MeteredReader | None] = []
        writers = [self.judge, None if self._config.retrieval_only else self.reader]
        for name in self._config.systems:
            system, models = self.system(name), self.models(name)
            if getattr(system, "probes", False):
                needs_logprobs = getattr(system, "needs_logprobs", True)
                (probers if needs_logprobs else writers).append(models.prober)
            writers += [models.llm] if getattr(system, "uses_llm", False) else []
        for model in _on_servers(probers):
            if not model.logprobs:
                raise InputError(
                    f"Config: {model.name} has logprobs=false or reasons, so it can't probe. "
                    "Name a prober, as in prober=flan_t5_base."
                )
            model.generate(_TRIAL)
        for model in _on_servers(writers):
            model.generate(_TRIAL)
        for model in _on_servers([self.embedder]):
            model.embed([_TRIAL], "query")

    def identities(self) -> list[dict[str, Any]]:
        """Those of the models that have been used."""
        used = [each.identity for each in self._metered.values() if each.used]
        return list({str(each): each for each in used}.values())

    def fingerprints(self) -> dict[str, str]:
        """Of the data set, models and systems, the user's own included, by its place there."""
        config = self._config
        found: dict[str, Any] = {"dataset": specs.targets("dataset", config.dataset)}
        found["reader.answer_prompt"] = self.answer_prompt
        found["judge"] = self.judge and model_fingerprint(self.judge.model)
        for name in config.systems:
            system, models = self.system(name), self.models(name)
            found[f"system.{name}"] = (
                specs.code_of(f"system.{name}", self._arguments(name)),
                system.fingerprint() if hasattr(system, "fingerprint") else None,
            )
            found["models"] = [*found.get("models", ()), models]
        return {place: fingerprint(value) for place, value in found.items()}

    def _arguments(self, system: str) -> Spec:
        return {k: v for k, v in self._config.spec(system).items() if k not in ("label", "prober")}

    def _system(self, name: str, models: Models) -> System | Oracle:
        system = specs.system(f"system.{name}", self._arguments(name), models)
        if not isinstance(system, System | Oracle):
            raise InputError(f"Config: system.{name} needs the methods remember and retrieve.")
        return system

    def _model(self, role: str, spec: Spec) -> Any:
        key = _key(spec)
        if (slot := f"{role} {key}") not in self._metered:
            own = json.loads(key)
            made = key, fingerprint(specs.targets(role, own))  # a notebook may define it anew
            if made not in _made:
                _made[made] = specs.instantiate(role, own)
            model = _made[made]
            if self._stub and role != "entailment":  # a dry run doesn't curate
                model = self._stub(role, spec, model)
            wrapper = _WRAPPERS.get(role, MeteredReader)
            self._metered[slot] = wrapper(model, self.meter, self._replies, self.batcher)
        return self._metered[slot]


def model_spec(spec: Spec) -> Spec:
    """A reader's config also names its prober and its prompt, which are none of its arguments."""
    return {key: value for key, value in spec.items() if key not in ("prober", "answer_prompt")}


def _answer_prompt(reader: Spec) -> AnswerPrompt:
    given = specs.part("reader.answer_prompt", reader.get("answer_prompt"))
    if given is not None and not callable(given):
        raise InputError("Config: reader.answer_prompt needs a _target_ that names a function.")
    return given or short_answer


def _key(spec: Spec) -> str:
    return json.dumps(model_spec(spec), sort_keys=True)


def _answering(spec: Spec) -> Spec:
    """A server is asked for log-probabilities only where they are needed: it may have none."""
    return spec | {"logprobs": False} if "logprobs" in spec else spec


def _on_servers(metered: Iterable[Any]) -> list[Any]:
    served = (each.model for each in metered if each and isinstance(each.model, ServerModel))
    return list(dict.fromkeys(served))
