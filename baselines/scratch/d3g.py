"""D3G, reconstructed: a reader over the document, and a decoder that copies from three sources."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from baselines.scratch.recurrent import Attended, EncoderOutput, Recurrent, RecurrentBatch
from baselines.scratch.recurrent_layers import Lstm, LstmMemory
from baselines.scratch.settings import RecurrentSettings
from harness.engine.attention import attend
from harness.engine.inputs import Encoded
from harness.engine.packing import Packed
from harness.engine.vocabulary import UNKNOWN, Vocabulary

SOURCES = 3


class D3g(Recurrent):
    def __init__(self, settings: RecurrentSettings, vocabulary: Vocabulary):
        super().__init__(settings, vocabulary, memories=SOURCES)
        self.size = len(vocabulary)
        self.reader = Lstm(settings, 5 * settings.width, bidirectional=True)
        self.gate = nn.Linear(settings.width, 1 + SOURCES)

    def read(self, items: Sequence[Encoded]) -> EncoderOutput:
        sources = [([item.utterance], item.history, [item.document]) for item in items]
        encoded, (hidden, cell) = self.encode([each for three in sources for each in three])
        utterance, history, document = (
            encoded.select(SOURCES * np.arange(len(items)) + which) for which in range(SOURCES)
        )
        state = document.values
        found = [_look(document, utterance), _look(document, history)]
        evidence = torch.cat([state, *found, *(state * each for each in found)], -1)
        document, _ = self.reader(Packed(self.dropout(evidence), document.packing))
        memories, words = [utterance, history, document], []
        for which, memory in enumerate(memories):
            pairs = zip(items, sources, strict=True)
            ids = np.concatenate([item.copy_ids(three[which], self.size) for item, three in pairs])
            words.append(memory.packing.pad(memory.packing.tensor(ids))[0])
        start = hidden[:, ::SOURCES].contiguous(), cell[:, ::SOURCES].contiguous()
        return EncoderOutput(start, list(map(LstmMemory.of, memories)), words=torch.cat(words, 1))

    def next_word(self, attended: Attended, reading: EncoderOutput) -> Tensor:
        """Log-probabilities over the vocabulary, and then each example's extra words."""
        assert reading.words is not None
        generating, copying = self._gated(attended)
        own = (
            self.output.logits(attended.features).float().softmax(-1) * generating.exp()[..., None]
        )
        places = reading.words[:, None].expand_as(copying)
        return pad(own, (0, copying.shape[-1])).scatter_add_(2, places, copying).log_()

    def losses(self, batch: RecurrentBatch) -> Mapping[str, Tensor]:
        """An unknown word that a source holds must be copied from there."""
        assert batch.targets
        ids = [item.copy_ids([item.target], self.size) for item in batch.items if item.target]
        gold = batch.targets.inputs.packing.tensor(np.concatenate(ids))
        return {"nll": self._nll(batch, gold, merge_unknown=False).sum()}

    def token_nll(self, batch: RecurrentBatch) -> Tensor:
        """All unknown words count as the one unknown token, as they do for the other models."""
        assert batch.targets
        return self._nll(batch, batch.targets.gold, merge_unknown=True)

    def _nll(self, batch: RecurrentBatch, gold: Tensor, merge_unknown: bool) -> Tensor:
        assert batch.targets
        packing, (attended, reading) = batch.targets.inputs.packing, self(batch)
        generating, copying = self._gated(attended)
        words = reading.words
        if merge_unknown:
            words = words.masked_fill(words >= self.size, UNKNOWN)
        is_gold = words[:, None] == packing.pad(gold)[0][..., None]
        copied = packing.unpad((copying * is_gold).sum(-1)).clamp(min=1e-30).log()
        own = self.output.token_nll(packing.unpad(attended.features), batch.targets.gold)
        generated = (packing.unpad(generating) - own).masked_fill(gold >= self.size, -torch.inf)
        return -torch.logaddexp(generated, copied)

    def _gated(self, attended: Attended) -> tuple[Tensor, Tensor]:
        """The log-probability of generating, and the probability of copying from each place."""
        with self.full_precision():
            generating, *gates = self.gate(attended.features).log_softmax(-1).unbind(-1)
        pairs = zip(gates, attended.weights, strict=True)
        return generating, torch.cat([gate.exp()[..., None] * each for gate, each in pairs], -1)


def _look(document: Packed, other: Packed) -> Tensor:
    """[tokens, width]: what each state of the document finds in the other source."""
    states = other.values[:, None]
    return attend(document.values[:, None], states, states, document.packing, other.packing)[:, 0]
