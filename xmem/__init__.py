"""Long-term memory for LLM agents. Start with `xmem.open`."""

from xmem.chats import Chat, read_chat
from xmem.clients.aio import AsyncMemory, AsyncVault
from xmem.clients.http import RemoteMemory, RemoteVault
from xmem.errors import (
    AccessError,
    DamageError,
    InputError,
    ModelError,
    NotFoundError,
    UnavailableError,
    VaultError,
    XmemError,
)
from xmem.hierarchy.llm.builder import LLMBuilder
from xmem.memory import Memory
from xmem.nodes import Growth, Operation, Policy
from xmem.results import (
    Added,
    AgentPrompt,
    Answer,
    Decision,
    Fault,
    Finding,
    Forgotten,
    Item,
    MappedTheme,
    Mention,
    Recall,
    RecentChange,
    Story,
)
from xmem.retrieval.ranker import Scores, load_ranker
from xmem.serve.kinds import RefusedError
from xmem.settings import Settings
from xmem.vault import Vault, backup, check, reembed

open = Vault
open_async = AsyncVault
connect = RemoteVault

__all__ = [
    "AccessError",
    "Added",
    "AgentPrompt",
    "Answer",
    "AsyncMemory",
    "AsyncVault",
    "Chat",
    "DamageError",
    "Decision",
    "Fault",
    "Finding",
    "Forgotten",
    "Growth",
    "InputError",
    "Item",
    "LLMBuilder",
    "MappedTheme",
    "Memory",
    "Mention",
    "ModelError",
    "NotFoundError",
    "Operation",
    "Policy",
    "Recall",
    "RecentChange",
    "RefusedError",
    "RemoteMemory",
    "RemoteVault",
    "Scores",
    "Settings",
    "Story",
    "UnavailableError",
    "Vault",
    "VaultError",
    "XmemError",
    "backup",
    "check",
    "connect",
    "load_ranker",
    "open",
    "open_async",
    "read_chat",
    "reembed",
]
