"""Long-term memory for LLM agents. Start with `xmem.open`."""

from xmem.chats import Chat, read_chat
from xmem.errors import (
    AccessError,
    DamageError,
    InputError,
    ModelError,
    NotFoundError,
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
from xmem.settings import Settings
from xmem.vault import Vault, backup, check, reembed

open = Vault

__all__ = [
    "AccessError",
    "Added",
    "AgentPrompt",
    "Answer",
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
    "Scores",
    "Settings",
    "Story",
    "Vault",
    "VaultError",
    "XmemError",
    "backup",
    "check",
    "load_ranker",
    "open",
    "read_chat",
    "reembed",
]
