"""The table of verbs. A row gives a method of the library to every interface.

The server makes `POST /v1/NAME` of each row, the async API and the client inherit the rows as
methods, and MCP's tools are marked by them. `Verb` explains the columns.
"""

from typing import TYPE_CHECKING, Any

from xmem.memory import Memory
from xmem.serve import forms
from xmem.serve.forms import Arguments, Listing, Under
from xmem.serve.verb import Verb
from xmem.settings import Settings
from xmem.vault import Vault

if TYPE_CHECKING:
    from xmem.serve.scheduler import Workload

_PATH = "It takes a path, and no request may name a file of the server's."


def _of_recall(arguments: Arguments, settings: Settings) -> "Workload":
    return _gated(arguments["gate"], settings.gate.enabled)


def _of_prompt(arguments: Arguments, settings: Settings) -> "Workload":
    return _gated(arguments["gate"], settings.prompt.gate)


def _gated(given: bool | None, default: bool) -> "Workload":
    return "reader" if (default if given is None else given) else "other"


class MemoryVerbs:
    add = Verb(Memory.add, "sets", forms.Adding(), "writer")  # given ids, as the client's are
    add_conversations = Verb(Memory.add_conversations, "writes", workload="writer")
    remember = Verb(Memory.remember, "writes", Under("id"), "writer")
    fork = Verb(Memory.fork, "writes")

    search = Verb(Memory.search, "reads", Under("items"))
    recall = Verb(Memory.recall, "reads", workload=_of_recall)
    ask = Verb(Memory.ask, "reads", workload="reader")
    profile = Verb(Memory.profile, "reads")
    prompt = Verb(Memory.prompt, "writes", forms.Prompting(), _of_prompt, {"record_use": False})
    working = Verb(Memory.working, "reads", Under("items"))

    page = Verb(Memory.page, "reads", forms.Paging())
    messages = Verb(Memory.messages, "reads", Listing("message"))
    episodes = Verb(Memory.episodes, "reads", Listing("episode"))
    semantics = Verb(Memory.semantics, "reads", Listing("semantic"))
    themes = Verb(Memory.themes, "reads", Listing("theme"))
    get = Verb(Memory.get, "reads", forms.Several())
    show = Verb(Memory.show, "reads")
    recent_changes = Verb(Memory.recent_changes, "reads", Under("items"))
    theme_map = Verb(Memory.theme_map, "reads", forms.AnyIds())

    correct = Verb(Memory.correct, "erases", Under("id"), "writer")
    # A type checker would take the first of its overloads for the only one.
    forget: Verb[..., Any] = Verb(
        Memory.forget, "erases", forms.Forgetting(), reads_with={"dry_run": True}
    )
    pin = Verb(Memory.pin, "sets")
    unpin = Verb(Memory.unpin, "sets")
    weigh = Verb(Memory.weigh, "sets")
    use = Verb(Memory.use, "writes")
    archive = Verb(Memory.archive, "sets")
    restore = Verb(Memory.restore, "writes")
    preview_restore = Verb(Memory.preview_restore, "reads", Under("items"))

    categorise = Verb(Memory.categorise, "sets")
    define_category = Verb(Memory.define_category, "sets", workload="writer")
    remove_category = Verb(Memory.remove_category, "writes")
    categories = Verb(Memory.categories, "reads", Under("categories"))
    classify = Verb(Memory.classify, "reads", Under("category"))

    add_policy = Verb(Memory.add_policy, "writes", governs=True)
    remove_policy = Verb(Memory.remove_policy, "writes", governs=True, renamed={"policy": "key"})
    policies = Verb(Memory.policies, "reads", Under("policies"))
    review = Verb(Memory.review, "erases", Under("findings"), "writer", {"apply": False})
    rebuild = Verb(Memory.rebuild, "writes", workload="writer", governs=True)

    audit = Verb(Memory.audit, "reads", forms.Trail())
    growth = Verb(Memory.growth, "reads", Under("growth"))
    build_counts = Verb(Memory.build_counts, "reads", Under("counts"))
    export = Verb(Memory.export, "reads", local=_PATH)
    import_ = Verb(Memory.import_, "writes", local=_PATH)


class VaultVerbs:
    actors = Verb(Vault.actors, "reads", forms.Names("actor"))
    pools = Verb(Vault.pools, "reads", forms.Names("pool"))
    spaces = Verb(Vault.spaces, "reads", forms.Scopes())
    drop = Verb(Vault.drop, "erases", Under("dropped"))
    drop_agent = Verb(Vault.drop_agent, "erases", Under("dropped"))
    end_session = Verb(Vault.end_session, "erases", Under("dropped"))
    drop_pool = Verb(
        Vault.drop_pool, "erases", Under("dropped"), governs=True, renamed={"name": "pool"}
    )


NO_VERBS = {
    "memory": "It gives a handle, and a request names its scope instead.",
    "pool": "It gives a handle, and a request names its scope instead.",
    "close": "Each interface closes what it has opened.",
    "tokens": "A token must not make tokens, so they are managed where the vault is open.",
}
"""Why a public member of `Memory` or `Vault` has no row."""

VERBS: dict[str, Verb[..., Any]] = {
    name: row
    for table in (MemoryVerbs, VaultVerbs)
    for name, row in vars(table).items()
    if isinstance(row, Verb)
}
