"""Fusion-in-Decoder as it is usually written: the T5 of transformers over padded passages."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from baselines.generation.seq2seq import Exchange
from benchmarks.peers.peer import IGNORED, Peer
from harness.engine.devices import autocast, inference_precision
from harness.engine.memory import BatchLimit
from harness.records import Context
from harness.split import Split


class PaddedFid(Peer):
    """It takes its token ids from our network, and pads them to the batch's longest."""

    def __init__(self, ours: Any, attention: str) -> None:
        super().__init__()
        self.net, self.settings, self.device = ours.network, ours.settings, ours.network.device
        self._limit = BatchLimit(self.settings.inference_batch)
        for module in self.net.modules():
            if hasattr(module, "set_attn_implementation"):
                module.set_attn_implementation(attention)

    def items(self, split: Split) -> list[Exchange]:
        return self.net.items(split)

    def tokens(self, items: Sequence[Exchange]) -> int:
        return sum(len(item.target) for item in items)

    def _encoded(self, contexts: Sequence[Context]) -> dict[str, Any]:
        pad = self.net.special_tokens.pad
        ids = self.padded([each.ids for own in contexts for each, _ in self.net.inputs(own)], pad)
        with autocast(self.device, self.settings.precision):
            states = self.net.backbone.model.encoder(ids, attention_mask=ids != pad)[0]
        return {
            "encoder_outputs": BaseModelOutput(states.view(len(contexts), -1, states.shape[2])),
            "attention_mask": (ids != pad).view(len(contexts), -1),
        }

    def loss(self, items: Sequence[Exchange]) -> Tensor:
        contexts, targets = zip(*items, strict=True)
        labels, model = self.padded(targets, IGNORED), self.net.backbone.model
        return model(**self._encoded(contexts), labels=labels, use_cache=False).loss

    def generate(self, contexts: Sequence[Context]) -> list[str]:
        settings, marks = self.settings, self.net.special_tokens
        config = GenerationConfig(
            decoder_start_token_id=marks.start,
            eos_token_id=marks.end,
            pad_token_id=marks.pad,
            suppress_tokens=[marks.pad, *marks.banned],
            min_new_tokens=1,
            max_new_tokens=settings.output_tokens,
            num_beams=settings.beams,
        )

        def texts(some: Sequence[Context]) -> list[str]:
            rows = self.net.backbone.model.generate(**self._encoded(some), generation_config=config)
            return list(map(self.net.subwords.text, rows.tolist()))

        with autocast(self.device, inference_precision(self.device.type, settings.precision)):
            return self._limit.apply(texts, contexts)
