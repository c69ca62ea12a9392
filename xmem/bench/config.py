"""From Hydra's overrides to a checked config, and from that to the objects of a run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, Field, PositiveInt, ValidationError, model_validator

from xmem.bench.folder import redacted
from xmem.bench.metrics import BUILT_IN, Metric, main_metric, own_metrics
from xmem.bench.specs import Spec, instantiate, layered, part, shown, with_own_values
from xmem.data.benchmark import Dataset
from xmem.errors import InputError, explain
from xmem.fingerprint import PACKAGE
from xmem.retrieval.prompt import AnswerPrompt
from xmem.settings import Settings, Share
from xmem.text import one_line

# A wheel carries the configs inside the package, and a checkout has them beside it.
CONFIGS = next(path for path in (PACKAGE / "configs", PACKAGE.parent / "configs") if path.is_dir())
# `judge=NAME` is short for Hydra's `reader@judge=NAME`: every role takes the files of one group.
_ROLE = re.compile(r"\+*(prober|llm|judge|(system\.[^.=]+\.prober))=(?![{$])")

# A system has most of its keys from its base, so Hydra can't know them. The system checks them.
_OPEN = re.compile(r"^\+*(?=(system\.|metrics\.|reader\.answer_prompt\b)[^=]*=)")


class Config(BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    """`configs/bench.yaml` explains the keys and holds their defaults."""

    dataset: Spec
    embedder: Spec
    reader: Spec
    prober: Spec | None = None
    llm: Spec | None = None
    judge: Spec | None = None
    reranker: Spec
    settings: Settings
    system: dict[str, Spec]
    systems: list[str] = Field(min_length=1)
    baseline: str | list[str] | None
    metric: str
    metrics: dict[str, Any]
    conversations: list[str] | None = Field(min_length=1)
    limit: PositiveInt | None
    history: Share = Field(gt=0)
    seed: int
    batch: PositiveInt | None
    retrieval_only: bool
    decline: bool = False  # older runs did not record it
    dry_run: bool
    out: str | None

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if unknown := [name for name in self.systems if name not in self.system]:
            raise ValueError(f"no system is named {unknown[0]}; there are {', '.join(self.system)}")
        if len(set(self.systems)) < len(self.systems):
            raise ValueError("systems names one system twice")
        if absent := [name for name in self.baselines if name not in self.systems]:
            raise ValueError(f"the baseline {absent[0]} is not among the systems of this run")
        if self.metric == "judge" and not self.judge:
            raise ValueError("metric=judge needs a judge, as in judge=gpt6_luna")
        if self.judge and self.retrieval_only:
            raise ValueError("with retrieval_only there is no answer to judge")
        if self.decline and self.retrieval_only:
            raise ValueError("with retrieval_only there is no answer to decline")
        return self

    @property
    def baselines(self) -> list[str]:
        if self.baseline is None:
            return ["flat" if "flat" in self.systems else self.systems[-1]]
        return [self.baseline] if isinstance(self.baseline, str) else self.baseline

    @property
    def own_metrics(self) -> dict[str, Metric]:
        made = {name: part(f"metrics.{name}", spec) for name, spec in self.metrics.items()}
        return own_metrics(made)

    def spec(self, name: str) -> Spec:
        """A system's spec, laid over that of the system which it names as its `base`."""
        return with_own_values(self._inherited(name, ()))

    def in_use(self) -> list[Any]:
        """The specs that a run makes its objects from."""
        models = [self.embedder, self.reader, self.prober, self.llm, self.judge, self.reranker]
        return [self.dataset, *models, self.metrics, *map(self.spec, self.systems)]

    def resolved(self) -> Spec:
        """All that decides the results, as plain data with no secret."""
        kept = {key: value for key, value in self if key not in ("out", "settings", "dry_run")}
        return redacted(shown(kept | {"system": {name: self.spec(name) for name in self.systems}}))

    def _inherited(self, name: str, seen: tuple[str, ...]) -> Spec:
        if name not in self.system or name in seen:
            raise InputError(f"The base of the system {seen[-1]}, {name}, is unknown or circular.")
        own = dict(self.system[name])
        base = self._inherited(own.pop("base"), (*seen, name)) if "base" in own else {}
        return layered(base | {"label": name}, own)


@contextmanager
def composing() -> Iterator[None]:
    """Let `compose` work, and turn Hydra's errors into one line."""
    ConfigStore.instance().store("engine_defaults", {"settings": Settings().model_dump()})
    try:
        with hydra.initialize_config_dir(str(CONFIGS), job_name="bench", version_base="1.3"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        cause = re.split(r"Config search path|To append to your|See https", str(error))[0]
        raise InputError(f"Config: {one_line(cause or str(error.__cause__))}") from error


def compose(overrides: Sequence[str]) -> DictConfig:
    return hydra.compose("bench", spelt_out(overrides), return_hydra_config=True)


def spelt_out(overrides: Sequence[str]) -> list[str]:
    def full(short: re.Match[str]) -> str:
        return f"{'+' if short[2] else ''}reader@{short[1]}="

    return [
        _ROLE.sub(full, each, count=1) if _ROLE.match(each) else _OPEN.sub("++", each)
        for each in overrides
    ]


def keeping_bases(overrides: Sequence[str]) -> list[str]:
    """Hydra would drop all of `settings: ${settings}` to set one key in it. These overrides first
    move such an interpolation under `base`, where `layered` finds it."""
    paths = {each: each.partition("=")[0].removeprefix("++").split(".") for each in overrides}
    deep = [each for each, path in paths.items() if path[0] == "system" and len(path) > 3]
    if not deep:
        return list(overrides)
    others = [each for each in overrides if each not in deep]
    systems: Any = OmegaConf.to_container(compose(others).system)
    for _, name, key in dict.fromkeys(tuple(paths[each][:3]) for each in deep):
        if isinstance(value := systems.get(name, {}).get(key), str) and value.startswith("${"):
            others += [f"~system.{name}.{key}", f"++system.{name}.{key}.base={value}"]
    return others + deep


class Objects(NamedTuple):
    """What Python adds to a config, with objects in it that no config could name."""

    variants: Mapping[str, Spec]
    metrics: Mapping[str, Metric]
    answer_prompt: AnswerPrompt | None


def checked(composed: DictConfig, objects: Objects | None = None) -> Config:
    keys = [str(key) for key in composed if key not in ("hydra", "job")]
    given = _plain(OmegaConf.masked_copy(composed, keys))
    if objects and objects.variants:
        _add_variants(given, objects.variants)
    if objects and objects.metrics:
        given["metrics"] |= objects.metrics
    if objects and objects.answer_prompt:
        given["reader"]["answer_prompt"] = objects.answer_prompt
    try:
        config = Config.model_validate(given)
    except ValidationError as error:
        raise InputError(f"Config: {explain(error)}.") from None
    main_metric(config.metric, BUILT_IN | config.own_metrics, config.retrieval_only)
    return config


def _add_variants(given: Spec, variants: Mapping[str, Spec]) -> None:
    for name, own in variants.items():
        if name in given["system"]:
            raise InputError(f"There is a system named {name} already. Give your variant another.")
        if not isinstance(own, Mapping):
            raise InputError(f"The variant {name} must be a dict, as in {{'objective': function}}.")
        given["system"][name] = ({} if "_target_" in own else {"base": "xmem"}) | dict(own)
    others = [name for name in given["systems"] if name not in variants]
    given["systems"] = list(dict.fromkeys([*given["systems"], *variants]))
    if given["baseline"] is None and others:
        given["baseline"] = "xmem" if "xmem" in others else others[-1]


def search_path(folder: Path) -> str:
    """The override that adds a folder of the user's own config groups."""
    if not folder.is_dir():
        raise InputError(f"There is no config folder {folder}.")
    return f"hydra.searchpath=[{quoted(f'file://{folder.resolve()}')}]"


def quoted(value: object) -> str:
    return QuotedString(str(value), Quote.single).with_quotes()


def make_dataset(config: Config) -> Dataset:
    dataset = instantiate("dataset", config.dataset)
    if config.conversations is None:
        return dataset
    if unknown := [name for name in config.conversations if name not in dataset.questions]:
        known = ", ".join(list(dataset.questions)[:10])
        raise InputError(f"The data has no conversation {unknown[0]} in this split; try {known}.")
    chosen = {name: own for name, own in dataset.questions.items() if name in config.conversations}
    return replace(dataset, questions=chosen)


def _plain(config: Any) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
