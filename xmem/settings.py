"""Every setting of the engine, with its default. A mistyped name or a bad value is an error.

A closeness is on the embedder's own scale: 0 is unrelated, 1 the same topic and 2 the same text.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

Share = Annotated[float, Field(ge=0, le=1)]
Closeness = Annotated[float, Field(ge=0, le=2)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class EpisodeSettings(Section):
    """Where episodes end."""

    pause_minutes: float = Field(default=30, gt=0)
    """A longer silence ends an episode."""
    max_messages: PositiveInt = 12
    """The most messages in an episode."""


class SemanticSettings(Section):
    """How facts are drawn from messages."""

    resolve_dates: bool = True
    """Replace a relative date, such as "yesterday", with the date that it means."""
    assistant_chars: NonNegativeInt = 400
    """A longer message from the assistant is prose, and makes no semantics."""


class CurationSettings(Section):
    """How statements are compared, lapse and are reviewed."""

    supersede: bool = True
    """A later statement retires the one that it contradicts."""
    consolidate: bool = True
    """Paraphrases become one semantic, and exceptions are linked to their general form."""
    neighbours: PositiveInt = 10
    """How many of the nearest statements a new one is compared with."""
    state_days: float = Field(default=3, gt=0, le=36500)
    """A passing state lapses this long after it was last said."""
    stale_days: float = Field(default=180, ge=0)
    """A review lists what has been neither said nor used for this long."""
    category: float = 0.3
    """How much closer than unrelated text a statement must be to a category to fall in it."""


class ThemeSettings(Section):
    """How semantics are grouped into themes."""

    cap: int = Field(default=12, ge=2)
    """A theme with more semantics is split. It must be at least twice `min_mean_size`."""
    min_mean_size: float = Field(default=3, ge=1)
    """Themes are merged while their mean size is below this, or over a tenth have one semantic."""
    attach: Closeness = 1.15
    """How close a new semantic's topic must be to a centroid to join its theme."""
    neighbours: int = Field(default=10, ge=3)
    """The k of the kNN graphs of themes and of semantics."""
    district: int = Field(default=512, ge=16, le=8192)
    """The most themes among which a move is chosen and scored. Up to here upkeep is exact."""
    split: bool = True
    """Whether themes over the cap are split."""
    merge: bool = True
    """Whether small themes are merged."""
    moves: Literal["objective", "random"] = "objective"
    """What chooses among splits or merges: the paper's `objective`, or a `random` score."""

    @model_validator(mode="after")
    def _leaves_room_to_merge(self) -> Self:
        if self.cap < 2 * self.min_mean_size:
            raise ValueError("cap must be at least twice min_mean_size")
        return self


class RankingSettings(Section):
    """How candidates are found and scored."""

    pool: PositiveInt = 100
    """How many candidates each index gives."""
    rerank: PositiveInt = 30
    """How many of the best a reranker orders again, if the vault has one, or k if that is more."""
    weights: Literal["tree", "no_tree", "dense"] = "tree"
    """`tree` and `no_tree` are fitted with and without the upper levels; `dense` is the cosine."""
    importance: float = Field(default=1, ge=0)
    """How much a semantic's weight, uses and pin count."""
    fading: float = Field(default=0.002, ge=0)
    """How much it counts that a semantic has been idle. The default only breaks ties."""


class SelectionSettings(Section):
    """Stage I: which themes and semantics make the first context."""

    enabled: bool = True
    """If false, the best semantics are taken with no regard to themes or coverage."""
    pool: PositiveInt = 40
    """How many of the best semantics Stage I chooses from."""
    themes: PositiveInt = 5
    """The most themes to select."""
    semantics: NonNegativeInt = 4
    """The most semantics in the first context."""
    alpha: Share = 0.1
    """The weight of coverage against relevance."""
    coverage: Share | None = None
    """Stop early once this share of the candidates is covered."""


class StepSettings(Section):
    """What Stage II offers to the gate."""

    unit: Literal["part", "summary", "message"] = "part"
    """What a step is: an episode's relevant `part`, its `summary`, or a single `message`."""
    semantics: NonNegativeInt = 4
    """How many further semantics are offered, as one step, before the first part."""
    count: NonNegativeInt = 20
    """The most episodes, or single messages, to offer."""
    first: NonNegativeInt = 0
    """How many steps join the first context without a probe."""
    support: float = 0.5
    """The weight, in an episode's rank, of the chosen semantics that it yielded."""
    thin_repeats: bool = True
    """Leave out what the context says twice already, unless the query asks how many."""


class GateSettings(Section):
    """Stage II: which steps are admitted. The built-in measures of uncertainty are in nats."""

    enabled: bool = True
    """If false, steps are admitted by relevance while they fit, and nothing is probed."""
    measure: Literal["entropy", "first_token", "likelihood"] = "entropy"
    """The mean token `entropy`, that of the `first_token`, or the negative log-`likelihood`."""
    threshold: float = 0.15
    """Evidence is admitted if the uncertainty falls by more than this."""
    confident: float = Field(default=1.2, ge=0)
    """Stop once the uncertainty is below this."""
    patience: PositiveInt = 2
    """Stop after this many refusals in a row."""
    probe_tokens: PositiveInt = 900
    """No probe after the first starts if its prompt would take the total past this."""
    list_probes: NonNegativeInt = 10
    """For a question that asks for a list, the most pieces of evidence to probe one by one."""
    list_share: Share = 0.4
    """A piece is admitted if it brings the uncertainty with no evidence down to this share."""


class PromptSettings(Section):
    """An agent's prompt."""

    budget: PositiveInt = 2000
    """The most tokens in all of its messages. Recalled memory has at most the context's budget."""
    preferences: NonNegativeInt = 20
    """The most standing preferences, besides exceptions. The others can still be recalled."""
    gate: bool = False
    """Whether to use the gate. A short answer's entropy says little of what a task needs."""


class Settings(Section):
    """Every setting of the engine. A mistyped name or a bad value is an error.

    A vault records `episodes`, `semantics`, `curation` and `themes`, which apply to what is added
    from then on. A closeness is 0 for unrelated text, 1 for the same topic and 2 for the same text.

    Examples:
        >>> settings = xmem.Settings(gate={"threshold": 0.3})
        >>> settings.gate.threshold, settings.themes.cap
        (0.3, 12)
    """

    budget: PositiveInt = 500
    """The most tokens in a recalled context, unless the call names another number."""
    held_messages: PositiveInt = 100_000
    """The most messages that a vault keeps in RAM, besides those of the spaces in use."""
    episodes: EpisodeSettings = EpisodeSettings()
    semantics: SemanticSettings = SemanticSettings()
    curation: CurationSettings = CurationSettings()
    themes: ThemeSettings = ThemeSettings()
    ranking: RankingSettings = RankingSettings()
    selection: SelectionSettings = SelectionSettings()
    steps: StepSettings = StepSettings()
    gate: GateSettings = GateSettings()
    prompt: PromptSettings = PromptSettings()

    def for_writing(self) -> dict[str, dict[str, Any]]:
        """What was chosen in the sections that shape the tree. A vault records that."""
        sections = {"episodes", "semantics", "curation", "themes"}
        return self.model_dump(include=sections, exclude_unset=True)

    def over(self, recorded: dict[str, dict[str, Any]]) -> Self:
        """These settings, with the recorded values where none was chosen."""
        chosen = self.model_dump(exclude_unset=True)
        merged = {name: values | chosen.get(name, {}) for name, values in recorded.items()}
        return self.model_validate(chosen | merged)
