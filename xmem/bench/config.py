"""From Hydra's overrides to a checked config, and from that to the objects of a run."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, InstantiationException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, Field, PositiveInt, ValidationError, model_validator

from xmem.bench.cache import PACKAGE
from xmem.bench.folder import redacted
from xmem.bench.metered import Models
from xmem.bench.systems import Informed, System
from xmem.data.benchmark import Dataset
from xmem.errors import InputError, XmemError, explain
from xmem.settings import Settings, Share
from xmem.text import one_line

Spec = dict[str, Any]
# A wheel carries the configs inside the package, and a checkout has them beside it.
CONFIGS = next(path for path in (PACKAGE / "configs", PACKAGE.parent / "configs") if path.is_dir())


class Config(BaseModel, extra="forbid", frozen=True):
    """`configs/bench.yaml` explains the keys and holds their defaults."""

    dataset: Spec
    embedder: Spec
    reader: Spec
    reranker: Spec
    settings: Settings
    system: dict[str, Spec]
    systems: list[str] = Field(min_length=1)
    baseline: str | list[str] | None
    limit: PositiveInt | None
    history: Share = Field(gt=0)
    seed: int
    retrieval_only: bool
    out: str | None = Field(coerce_numbers_to_str=True)

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if unknown := [name for name in self.systems if name not in self.system]:
            raise ValueError(f"no system is named {unknown[0]}; there are {', '.join(self.system)}")
        if len(set(self.systems)) < len(self.systems):
            raise ValueError("systems names one system twice")
        if absent := [name for name in self.baselines if name not in self.systems]:
            raise ValueError(f"the baseline {absent[0]} is not among the systems of this run")
        return self

    @property
    def baselines(self) -> list[str]:
        if self.baseline is None:
            return ["flat" if "flat" in self.systems else self.systems[-1]]
        return [self.baseline] if isinstance(self.baseline, str) else self.baseline

    def spec(self, name: str, seen: tuple[str, ...] = ()) -> Spec:
        """A system's spec, laid over that of the system which it names as its `base`."""
        if name not in self.system or name in seen:
            raise InputError(f"The base of the system {seen[-1]}, {name}, is unknown or circular.")
        own = dict(self.system[name])
        base = self.spec(own.pop("base"), (*seen, name)) if "base" in own else {}
        return _plain(OmegaConf.merge(base, {"label": name}, own))

    def resolved(self) -> Spec:
        """All that decides the results, and no secret."""
        shown = self.model_dump(exclude={"out", "settings"})
        return redacted(shown | {"system": {name: self.spec(name) for name in self.systems}})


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
    return hydra.compose("bench", list(overrides), return_hydra_config=True)


def checked(composed: DictConfig) -> Config:
    keys = [str(key) for key in composed if key not in ("hydra", "job")]
    try:
        return Config.model_validate(_plain(OmegaConf.masked_copy(composed, keys)))
    except ValidationError as error:
        raise InputError(f"Config: {explain(error)}.") from None


def search_path(folder: Path) -> str:
    """The override that adds a folder of the user's own config groups."""
    if not folder.is_dir():
        raise InputError(f"There is no config folder {folder}.")
    return f"hydra.searchpath=[{quoted(f'file://{folder.resolve()}')}]"


def quoted(value: object) -> str:
    return QuotedString(str(value), Quote.single).with_quotes()


def make_dataset(config: Config) -> Dataset:
    return _instantiate("dataset", config.dataset)


def make_models(config: Config) -> Models:
    embedder, reader, reranker = (
        _model(role, json.dumps(getattr(config, role)))
        for role in ("embedder", "reader", "reranker")
    )
    return Models.metering(embedder, reader, reranker, config.retrieval_only)


def make_system(config: Config, name: str, models: Models) -> System | Informed:
    spec = {key: value for key, value in config.spec(name).items() if key != "label"}
    system = _instantiate(f"system.{name}", spec, models)
    if not isinstance(system, System | Informed):
        raise InputError(f"Config: system.{name} needs the methods remember and retrieve.")
    return system


@cache
def _model(role: str, spec: str) -> Any:
    """A worker keeps its models from one job to the next."""
    return _instantiate(role, json.loads(spec))


def _instantiate(where: str, spec: Spec, *arguments: Any) -> Any:
    if "_target_" not in spec:
        raise InputError(f"Config: {where} has no _target_.")
    try:
        # A partial, as Hydra would turn the arguments into configs.
        return hydra.utils.instantiate(spec, _convert_="all", _partial_=True)(*arguments)
    except XmemError:
        raise
    except ValidationError as error:
        raise InputError(f"Config: {where}: {explain(error)}.") from None
    except (InstantiationException, TypeError) as error:
        raise InputError(f"Config: {where}: {one_line(str(error))}") from error


def _plain(config: Any) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
