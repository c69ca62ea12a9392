"""What a write is made with."""

from dataclasses import dataclass

from xmem.hierarchy.builder import Builder
from xmem.hierarchy.linking import Judge
from xmem.hierarchy.objective import Objective, sparsity_and_sem
from xmem.models.classifier import Classifier
from xmem.models.embedder import Embedder
from xmem.settings import Settings


@dataclass(frozen=True)
class WriteParts:
    """With no `judge`, no statement bears on another."""

    embedder: Embedder
    builder: Builder
    classifier: Classifier
    settings: Settings
    judge: Judge | None = None
    objective: Objective = sparsity_and_sem
