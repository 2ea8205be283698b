"""The contract of a word-level network. Meeting it brings the vocabulary, loop and decoder."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from torch import Tensor

from harness.engine.decoding import DecoderState
from harness.engine.inputs import Encoded
from harness.engine.trainable import Batch, Trainable


class Network(Trainable[Encoded, Batch]):
    """A subclass is built as `Subclass(settings, vocabulary)`.

    When decoding, `collate` gets examples without targets. One that `shares_documents` does a
    document's work once for neighbouring examples, so it gets them side by side.
    """

    shares_documents: ClassVar[bool] = False

    def loss_counts(self, items: Sequence[Encoded]) -> Mapping[str, int]:
        return {"nll": sum(len(item.target.tokens) for item in items if item.target)}

    @abstractmethod
    def token_nll(self, batch: Batch) -> Tensor:
        """[target tokens]: each one's negative log-likelihood, the examples end to end."""

    def losses(self, batch: Batch) -> Mapping[str, Tensor]:
        return {"nll": self.token_nll(batch).sum()}

    @abstractmethod
    def start_decoding(self, batch: Batch, beams: int) -> DecoderState: ...
