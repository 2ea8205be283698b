"""SEQ and SEQS, reconstructed: LSTMs that answer the last utterance, SEQS with the section too."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from baselines.scratch.recurrent import EncoderOutput, Recurrent, RecurrentBatch
from baselines.scratch.recurrent_layers import LstmMemory
from baselines.scratch.settings import SeqSettings
from harness.engine.inputs import Encoded
from harness.engine.vocabulary import Vocabulary


class Seq(Recurrent):
    def __init__(self, settings: SeqSettings, vocabulary: Vocabulary):
        super().__init__(settings, vocabulary, memories=1, summary=settings.reads_document)
        self.reads_document = settings.reads_document

    def read(self, items: Sequence[Encoded]) -> EncoderOutput:
        utterance, last = self.encode([[item.utterance] for item in items])
        summary = None
        if self.reads_document:
            _, (hidden, _) = self.encode([[item.document] for item in items])
            summary = hidden[-1]
        return EncoderOutput(last, [LstmMemory.of(utterance)], summary)

    def losses(self, batch: RecurrentBatch) -> Mapping[str, Tensor]:
        return {"nll": self.output.summed_nll(*self._features_and_gold(batch))}

    def token_nll(self, batch: RecurrentBatch) -> Tensor:
        return self.output.token_nll(*self._features_and_gold(batch))

    def _features_and_gold(self, batch: RecurrentBatch) -> tuple[Tensor, Tensor]:
        assert batch.targets
        attended, _ = self(batch)
        return batch.targets.inputs.packing.unpad(attended.features), batch.targets.gold
