"""`transformer` as the BART of transformers, and `triple_channel` in plain padded PyTorch."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear
from transformers import BartConfig, BartForConditionalGeneration, GenerationConfig

from baselines.scratch.layers import Attention, sinusoids
from benchmarks.peers.peer import IGNORED, Peer
from harness.engine.devices import autocast, inference_precision
from harness.engine.inputs import Encoded, Segment
from harness.engine.vocabulary import END, PAD, START, UNKNOWN
from harness.records import Context
from harness.split import Split

_POSITIONS = 1024


class _WordPeer(Peer):
    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.settings, self.device = ours.settings, ours.network.device
        self.vocabulary, self.encoder = ours.vocabulary, ours.encoder

    def items(self, split: Split) -> list[Encoded]:
        cap = self.settings.target_tokens
        return [self.encoder.example(e.context, e.references[0], cap) for e in split.examples]

    def tokens(self, items: Sequence[Encoded]) -> int:
        return sum(map(len, _targets(items)))


def _targets(items: Sequence[Encoded]) -> list[Any]:
    return [item.target.tokens for item in items if item.target]


def _joined(segments: Sequence[Segment]) -> Any:
    return np.concatenate([each.tokens for each in segments])


class Bart(_WordPeer):
    def __init__(self, ours: Any, attention: str) -> None:
        super().__init__(ours)
        settings, network = self.settings, ours.network
        config: Any = BartConfig(vocab_size=len(self.vocabulary), d_model=settings.width)
        for side, layers in (("encoder", settings.encoder_depth), ("decoder", settings.layers)):
            sizes = {"layers": layers, "attention_heads": settings.heads}
            sizes["ffn_dim"] = settings.inner_width
            config.update({f"{side}_{name}": size for name, size in sizes.items()})
        config.update({"activation_function": "relu", "scale_embedding": True})
        config.update({"pad_token_id": PAD, "decoder_start_token_id": START})
        config.update({"dropout": settings.dropout, "max_position_embeddings": _POSITIONS})
        self.model: Any = BartForConditionalGeneration(config)
        self.model.set_attn_implementation(attention)
        self.model.generation_config = GenerationConfig(
            decoder_start_token_id=START,
            eos_token_id=END,
            pad_token_id=PAD,
            suppress_tokens=[PAD, UNKNOWN, START],
            min_new_tokens=1,
            max_new_tokens=settings.output_tokens,
            num_beams=settings.beams,
        )
        self.model.model.shared.load_state_dict(network.embedding.tokens.state_dict())
        for side in ("encoder", "decoder"):
            self._adopt(getattr(self.model.model, side), getattr(network, side))
        self.to(self.device)

    def _adopt(self, theirs: Any, ours: Any) -> None:
        theirs.layernorm_embedding = nn.Identity()
        # BART's positions start at row 2.
        table = theirs.embed_positions.weight.requires_grad_(False)
        table[2:] = sinusoids(_POSITIONS, self.settings.width)
        for layer, block in zip(theirs.layers, ours.blocks, strict=True):
            attentions = block.self_attention, *block.cross_attentions
            for name, each in zip(("self_attn", "encoder_attn"), attentions, strict=False):
                own = getattr(layer, name)
                own.q_proj, own.k_proj, own.v_proj = each.query, each.key, each.value
                own.out_proj = each.output
                setattr(layer, f"{name}_layer_norm", each.residual.norm)
            layer.fc1, layer.fc2 = block.feed_forward.expand, block.feed_forward.contract
            layer.final_layer_norm = block.feed_forward.residual.norm

    def _inputs(self, items: Sequence[Encoded]) -> dict[str, Tensor]:
        ids = self.padded([_joined(item.sources) for item in items], PAD)
        return {"input_ids": ids, "attention_mask": ids != PAD}

    def loss(self, items: Sequence[Encoded]) -> Tensor:
        return self.model(**self._inputs(items), labels=self.padded(_targets(items), IGNORED)).loss

    def generate(self, contexts: Sequence[Context]) -> list[str]:
        items, size = list(map(self.encoder.context, contexts)), self.settings.inference_batch
        order, texts = sorted(range(len(items)), key=lambda place: items[place].size), {}
        with autocast(self.device, inference_precision(self.device.type, self.settings.precision)):
            for places in (order[start : start + size] for start in range(0, len(order), size)):
                rows = self.model.generate(**self._inputs([items[place] for place in places]))
                for place, row in zip(places, rows[:, 1:].tolist(), strict=True):
                    texts[place] = self.vocabulary.decode([n for n in row if n not in (END, PAD)])
        return [texts[place] for place in range(len(items))]


class _Attention(nn.Module):
    def __init__(self, ours: Any, attention: str) -> None:
        super().__init__()
        self.inner = nn.MultiheadAttention(ours.query.in_features, ours.heads, batch_first=True)
        projections = ours.query, ours.key, ours.value
        self.inner.in_proj_weight = nn.Parameter(torch.cat([each.weight for each in projections]))
        self.inner.in_proj_bias = nn.Parameter(torch.cat([each.bias for each in projections]))
        self.inner.out_proj, self.residual = ours.output, ours.residual
        self._eager = attention == "eager"

    def forward(self, states: Tensor, memory: Tensor, padding: Tensor | None) -> Tensor:
        """Without `padding`, it is causal."""
        length, causal = states.shape[1], padding is None
        future = states.new_ones(length, length, dtype=torch.bool).triu(1) if causal else None
        mixed, _ = self.inner(
            states, memory, memory, padding, self._eager, future, False, is_causal=causal
        )
        return self.residual(states, mixed)


class PaddedTripleChannel(_WordPeer):
    """Our network's modules, with each attention swapped for PyTorch's own."""

    def __init__(self, ours: Any, attention: str) -> None:
        super().__init__(ours)
        self.net = copy.deepcopy(ours.network)
        for name, module in list(self.net.named_modules()):
            if isinstance(module, Attention):
                self.net.set_submodule(name, _Attention(module, attention))

    def _embed(self, sequences: Sequence[Sequence[Segment]]) -> tuple[Tensor, Tensor]:
        ids = self.padded(list(map(_joined, sequences)), PAD)
        speakers = [
            np.repeat([each.speaker for each in own], [len(each.tokens) for each in own])
            for own in sequences
        ]
        positions = self.net.embedding.positions_up_to(ids.shape[1])[: ids.shape[1]]
        return self.net.embedding.combine(ids, self.padded(speakers, 0), positions), ids == PAD

    def loss(self, items: Sequence[Encoded]) -> Tensor:
        channels = zip(*map(self.net.channels, items), strict=True)
        memories, paddings = zip(*map(self._embed, channels), strict=True)
        for block in self.net.encoder:
            pairs = zip(memories, paddings, strict=True)
            joined = torch.cat([block.self_reference(each, each, pad) for each, pad in pairs], 1)
            joined = block.global_reference(joined, joined, torch.cat(paddings, 1))
            memories = block.feed_forward(joined).split([each.shape[1] for each in paddings], 1)
        pairs = zip(_targets(items), items, strict=True)
        states, _ = self._embed(
            [[Segment(np.append(START, t[:-1]), e.responder)] for t, e in pairs]
        )
        for block in self.net.decoder.blocks:
            states = block.self_attention(states, states, None)
            for attention, *memory in zip(block.cross_attentions, memories, paddings, strict=True):
                states = attention(states, *memory)
            states = block.feed_forward(states)
        logits = linear(states, self.net.embedding.tokens.weight)
        return cross_entropy(logits.flatten(0, 1), self.padded(_targets(items), IGNORED).flatten())
