"""What a read is made with."""

from dataclasses import dataclass

from xmem.models.classifier import Classifier
from xmem.models.embedder import Embedder
from xmem.models.reader import Reader
from xmem.models.reranker import Reranker
from xmem.retrieval.gate import Gate
from xmem.retrieval.probe import Uncertainty
from xmem.retrieval.prompt import AnswerPrompt
from xmem.retrieval.ranker import Ranker
from xmem.retrieval.selection import Selector
from xmem.settings import Settings


@dataclass(frozen=True)
class ReadParts:
    embedder: Embedder
    classifier: Classifier
    ranker: Ranker
    selector: Selector
    gate: Gate
    uncertainty: Uncertainty
    answer_prompt: AnswerPrompt
    reader: Reader
    settings: Settings
    prober: Reader | None = None
    """The model that the gate probes, if it isn't the reader."""
    reranker: Reranker | None = None
