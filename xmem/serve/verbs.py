"""The library's verbs as endpoints: each function is `POST /v1/` and its name.

The annotations give the body and the reply, and the docstring is the description in OpenAPI. The
token has been checked against all spaces that the body names.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from xmem.errors import AccessError
from xmem.memory import Memory
from xmem.nodes import Address, Policy
from xmem.results import AgentPrompt, Answer, Item, Page, Recall, Story
from xmem.serve import bodies as b
from xmem.settings import GateSettings
from xmem.storage.tokens import Access, Token
from xmem.vault import Vault


class Caller(NamedTuple):
    vault: Vault
    token: Token

    def memory(self, given: b.Scoped) -> Memory:
        if isinstance(given.scope, b.Pool):
            return self.vault.pool(given.scope.pool)
        return self.vault.memory(**given.scope.arguments())

    def require(self, access: Access) -> None:
        if not self.token.allows(access):
            raise AccessError(f"This takes a token with {access} access.")

    def governed(self, given: b.Scoped) -> Memory:
        """For a change of policies. A pool's act on what all of its members stored."""
        self.require("admin" if isinstance(given.scope, b.Pool) else "write")
        return self.memory(given)

    def spaces(self) -> list[Address]:
        return sorted(filter(self.token.reaches, self.vault.spaces()))


Verb = Callable[[Caller, Any], Any]
V = TypeVar("V", bound=Verb)
VERBS: dict[Verb, Access] = {}
"""With the least access that any call of each needs."""


def verb(access: Access) -> Callable[[V], V]:
    def register(function: V) -> V:
        VERBS[function] = access
        return function

    return register


@verb("write")
def add(caller: Caller, given: b.Add) -> b.Stored:
    """Store all of the messages or none. One whose id is stored or forgotten is passed over."""
    ids = caller.memory(given).add(**given.arguments())
    return b.Stored(list(ids), ids.known, ids.forgotten)


@verb("write")
def remember(caller: Caller, given: b.Remember) -> b.Stated:
    """Store one semantic, even one that the builder would pass over."""
    return b.Stated(caller.memory(given).remember(**given.arguments()))


@verb("read")
def search(caller: Caller, given: b.Search) -> b.Items:
    """The `k` best items of a level, best first. No reader is called."""
    return b.Items(caller.memory(given).search(**given.arguments()))


@verb("read")
def recall(caller: Caller, given: b.Recalling) -> Recall:
    """A context for a prompt, within a budget. With `gate` false no reader is called."""
    return caller.memory(given).recall(**given.arguments())


@verb("read")
def profile(caller: Caller, given: b.Profile) -> Recall:
    """Who this is: current, lasting facts by theme, the important first. No reader is called."""
    return caller.memory(given).profile(**given.arguments())


@verb("read")
def ask(caller: Caller, given: b.Ask) -> Answer:
    """The reader's answer from the recalled context."""
    return caller.memory(given).ask(**given.arguments())


@verb("read")
def prompt(caller: Caller, given: b.Prompt) -> AgentPrompt:
    """An agent's chat messages: procedures, preferences, recalled memory and the last turns."""
    record_use = given.record_use and caller.token.allows("write")
    return caller.memory(given).prompt(**given.arguments("record_use"), record_use=record_use)


@verb("read")
def working(caller: Caller, given: b.Working) -> b.Items:
    """A branch's last turns, oldest first."""
    return b.Items(caller.memory(given).working(**given.arguments()))


@verb("write")
def fork(caller: Caller, given: b.Fork) -> None:
    """Start a branch that shares what the session, or its `parent` branch, holds now."""
    caller.memory(given).fork(**given.arguments())


@verb("read")
def messages(caller: Caller, given: b.Listing) -> Page[Item]:
    """The messages, in the order stored."""
    return caller.memory(given).page("message", **given.arguments())


@verb("read")
def episodes(caller: Caller, given: b.Listing) -> Page[Item]:
    """The episodes, in the order of their messages."""
    return caller.memory(given).page("episode", **given.arguments())


@verb("read")
def semantics(caller: Caller, given: b.Semantics) -> Page[Item]:
    """The semantics that are current, or that held at `as_of`, or with `history` all."""
    return caller.memory(given).page("semantic", **given.arguments())


@verb("read")
def themes(caller: Caller, given: b.Listing) -> Page[Item]:
    """The themes, in the order made."""
    return caller.memory(given).page("theme", **given.arguments())


@verb("read")
def get(caller: Caller, given: b.Ids) -> b.Items:
    """The items with these ids, in the same order. An id that is repeated counts once."""
    return b.Items(list(map(caller.memory(given).get, dict.fromkeys(given.ids))))


@verb("read")
def show(caller: Caller, given: b.One) -> Story:
    """An item with its source messages, and a semantic's wordings and history."""
    return caller.memory(given).show(given.id)


@verb("write")
def correct(caller: Caller, given: b.Correct) -> b.Stated:
    """Erase a semantic's words, and state `text` in their place."""
    return b.Stated(caller.memory(given).correct(given.id, given.text))


@verb("read")
def forget(caller: Caller, given: b.Forget) -> b.Forgotten | b.Preview:
    """Erase items and all that derives from them. If any id is unknown, nothing is erased."""
    if given.dry_run:
        plan = caller.memory(given).forget(given.ids, dry_run=True)
        return b.Preview(list(plan), plan.blanked, plan.remaining)
    caller.require("write")
    done = caller.memory(given).forget(given.ids)
    return b.Forgotten(int(done), done.erased, done.blanked, done.remaining)


@verb("write")
def pin(caller: Caller, given: b.Ids) -> None:
    """Keep semantics from fading or lapsing."""
    caller.memory(given).pin(given.ids)


@verb("write")
def unpin(caller: Caller, given: b.Ids) -> None:
    """Let semantics fade again."""
    caller.memory(given).unpin(given.ids)


@verb("write")
def weigh(caller: Caller, given: b.Weigh) -> None:
    """Scale the importance of semantics."""
    caller.memory(given).weigh(given.ids, weight=given.weight)


@verb("write")
def use(caller: Caller, given: b.TimedIds) -> None:
    """Record that semantics served. Any other item stands for the semantics in it."""
    caller.memory(given).use(given.ids, **given.arguments("ids"))


@verb("write")
def archive(caller: Caller, given: b.Ids) -> None:
    """Keep semantics as history only."""
    caller.memory(given).archive(given.ids)


@verb("write")
def restore(caller: Caller, given: b.TimedIds) -> None:
    """Undo the retirement or archiving of semantics, or the merge of a source message."""
    caller.memory(given).restore(given.ids, **given.arguments("ids"))


@verb("write")
def categorise(caller: Caller, given: b.Categorise) -> None:
    """Put semantics in a category, or in none."""
    caller.memory(given).categorise(given.ids, category=given.category)


@verb("write")
def define_category(caller: Caller, given: b.NewCategory) -> None:
    """Add a category, or describe one anew, and classify all semantics again."""
    caller.memory(given).define_category(given.name, given.description)


@verb("write")
def remove_category(caller: Caller, given: b.Category) -> None:
    """Remove a category. Its semantics stay."""
    caller.memory(given).remove_category(given.name)


@verb("read")
def categories(caller: Caller, given: b.Scoped) -> b.Categories:
    """Each category's description by its name."""
    return b.Categories(caller.memory(given).categories())


@verb("read")
def classify(caller: Caller, given: b.Query) -> b.Classified:
    """The category that a query is about, if any."""
    return b.Classified(caller.memory(given).classify(given.query))


@verb("write")
def add_policy(caller: Caller, given: b.NewPolicy) -> Policy:
    """Declare what a review is to do. One for the same action and target is replaced."""
    return caller.governed(given).add_policy(**given.arguments())


@verb("write")
def remove_policy(caller: Caller, given: b.PolicyKey) -> None:
    """Withdraw a policy."""
    caller.governed(given).remove_policy(given.key)


@verb("read")
def policies(caller: Caller, given: b.Scoped) -> b.Policies:
    """The policies that a review follows."""
    return b.Policies(caller.memory(given).policies())


@verb("read")
def review(caller: Caller, given: b.Review) -> b.Findings:
    """What upkeep is due. Only `apply` changes anything."""
    caller.require("write" if given.apply else "read")
    return b.Findings(caller.memory(given).review(**given.arguments()))


@verb("read")
def audit(caller: Caller, given: b.Audit) -> Page[b.Change]:
    """Each change, oldest first, with no text."""
    page = given.part(caller.memory(given).audit())
    return Page([b.Change(*each) for each in page.items], page.total)


@verb("read")
def actors(caller: Caller, given: b.Paged) -> Page[str]:
    """The actors that the token reaches, and that hold something."""
    return given.part(sorted({space.actor for space in caller.spaces()} - {""}))


@verb("read")
def spaces(caller: Caller, given: b.Paged) -> Page[b.ActorScope | b.Pool]:
    """The scopes that the token reaches, and that have been written to."""
    page = given.part(caller.spaces())
    named = [{part: name for part, name in each._asdict().items() if name} for each in page.items]
    return Page([b.Scoped.model_validate({"scope": each}).scope for each in named], page.total)


@verb("write")
def drop(caller: Caller, given: b.Actor) -> b.Dropped:
    """Erase all of an actor's scopes."""
    return b.Dropped(caller.vault.drop(given.actor))


@verb("write")
def drop_agent(caller: Caller, given: b.Agent) -> b.Dropped:
    """Erase what is private to one of an actor's agents."""
    return b.Dropped(caller.vault.drop_agent(given.actor, given.agent))


@verb("write")
def end_session(caller: Caller, given: b.Session) -> b.Dropped:
    """Erase what was kept for this session only, by any agent."""
    return b.Dropped(caller.vault.end_session(given.actor, given.session))


@verb("admin")
def drop_pool(caller: Caller, given: b.Pool) -> b.Dropped:
    """Erase a pool."""
    return b.Dropped(caller.vault.drop_pool(given.pool))


@verb("read")
def gate(caller: Caller, given: b.Body) -> GateSettings:
    """The thresholds behind the decisions in a trace."""
    return caller.vault.settings.gate
