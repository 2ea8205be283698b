"""T5 with next to no padding: groups of like length lie end to end in one flat tensor."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from baselines.generation.runner import TARGET_STEP, Runner, SubwordTargets
from baselines.generation.t5_layers import (
    T5Memory,
    attend,
    cross_attention,
    feed_forward,
    hiding,
    linear_groups,
    normed,
    queries_keys_values,
)
from harness.engine.backbone import Backbone
from harness.engine.decoding import DecoderState
from harness.engine.devices import working_dtype
from harness.engine.length_groups import TOKENS_A_GROUP, WIDTH_STEP, Group, length_groups
from harness.engine.losses import Output
from harness.engine.memory import card_bytes
from harness.engine.projections import LinearGroup, project
from harness.engine.subwords import Input
from harness.engine.transfers import to_device

# A GPU's encoder takes one token at a time for so many bytes of the card, which leaves a block's
# working memory at about a tenth of it.
_CARD_BYTES_A_TOKEN = 1 << 20


class T5Runner(Runner):
    def __init__(self, backbone: Backbone, gradient_checkpointing: bool) -> None:
        super().__init__(backbone)
        self.model, self._checkpointing = backbone.model, gradient_checkpointing

    def linear_groups(self) -> list[LinearGroup]:
        blocks = *self.model.encoder.block, *self.model.decoder.block
        return [group for block in blocks for group in linear_groups(block)]

    @property
    def output(self) -> Output:
        return Output(self.model.lm_head.weight)

    def encode(self, inputs: Sequence[Input]) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        for load in _loads(self._groups(inputs, WIDTH_STEP), self.model.device):
            found |= _by_input(self._run(self.model.encoder, load), load, inputs)
        return [found[place] for place in range(len(inputs))]

    def logits(self, memories: Sequence[Tensor], targets: SubwordTargets) -> Tensor:
        states = self._forced(memories, targets)
        filled = torch.nn.functional.pad(states, (0, 0, 0, targets.packing.rows - len(states)))
        return self.output.logits(filled)[: len(states)]

    def gold_log_probs(self, memories: Sequence[Tensor], targets: SubwordTargets) -> Tensor:
        return -self.output.token_nll(self._forced(memories, targets), targets.gold)

    def summed_nll(
        self, memories: Sequence[Tensor], targets: SubwordTargets, smoothing: float
    ) -> Tensor:
        return self.output.summed_nll(self._forced(memories, targets), targets.gold, smoothing)

    def start_decoding(self, memories: Sequence[Tensor], beams: int) -> DecoderState:
        return _CachedDecoder(self, memories)

    def scaled(self, states: Tensor) -> Tensor:
        config = self.model.config
        return states * config.d_model**-0.5 if config.scale_decoder_outputs else states

    def _forced(self, memories: Sequence[Tensor], targets: SubwordTargets) -> Tensor:
        inputs = [Input(each, len(each)) for each in targets.inputs]
        # Targets are short, so on a GPU their padding costs less than another group's kernels.
        groups = list(self._groups(inputs, TARGET_STEP, merge=self.model.device.type == "cuda"))
        read = [T5Memory.of([memories[place] for place in group.places]) for group in groups]
        found = _by_input(self._run(self.model.decoder, groups, read), groups, inputs)
        return self.scaled(torch.cat([found[place] for place in range(len(inputs))]))

    def _groups(self, inputs: Sequence[Input], step: int, merge: bool = False) -> Iterator[Group]:
        return length_groups(
            inputs, 0, self.model.device, widest=self.backbone.most_tokens, merge=merge, step=step
        )

    def _run(
        self, stack: Any, groups: Sequence[Group], memories: Sequence[T5Memory] = ()
    ) -> Tensor:
        states = stack.dropout(stack.embed_tokens(torch.cat([g.ids.flatten() for g in groups])))
        widest = max(group.ids.shape[1] for group in groups)
        positions = _position_bias(stack, widest, working_dtype(states))
        biases = [_bias(positions, group, causal=bool(memories)) for group in groups]
        for block in stack.block:
            arguments = block, states, [group.ids.shape for group in groups], biases, memories
            if self._checkpointing and torch.is_grad_enabled():
                states = checkpoint(_block, *arguments, use_reentrant=False)
            else:
                states = _block(*arguments)
        return stack.dropout(normed(stack.final_layer_norm, states))


def _loads(groups: Iterable[Group], device: torch.device) -> Iterator[list[Group]]:
    """As many groups at a time as fit a CPU's cache, or a GPU's memory."""
    on_gpu = device.type == "cuda"
    most = card_bytes(device) // _CARD_BYTES_A_TOKEN if on_gpu else TOKENS_A_GROUP["cpu"]
    load: list[Group] = []
    for group in groups:
        tokens = sum(each.ids.numel() for each in (*load, group))
        if load and tokens > most:
            yield load
            load = []
        load.append(group)
    yield load


def _by_input(flat: Tensor, groups: Sequence[Group], inputs: Sequence[Input]) -> dict[int, Tensor]:
    places = [place for group in groups for place in group.places]
    widths = [group.ids.shape[1] for group in groups for _ in group.places]
    lengths = [len(inputs[place].ids) for place in places]
    # One gather drops the padding. Slices would each fill a tensor of zeros, going backward.
    real = np.concatenate([np.arange(w) < n for w, n in zip(widths, lengths, strict=True)])
    parts = flat.index_select(0, to_device(np.flatnonzero(real), flat.device)).split(lengths)
    return dict(zip(places, parts, strict=True))


def _position_bias(stack: Any, length: int, dtype: torch.dtype) -> Tensor:
    """[1, heads, queries, keys]."""
    attention = stack.block[0].layer[0].SelfAttention
    return attention.compute_bias(length, length).to(dtype).contiguous()


def _bias(positions: Tensor, group: Group, causal: bool) -> Tensor:
    width = group.ids.shape[1]
    # Padding follows the real tokens, so a causal mask already hides it.
    visible = group.mask.new_ones(width, width).tril() if causal else group.mask[:, None, None]
    return positions[..., :width, :width] + hiding(visible.bool(), positions.dtype)


def _block(
    block: Any,
    states: Tensor,
    shapes: Sequence[torch.Size],
    biases: Sequence[Tensor],
    memories: Sequence[T5Memory],
) -> Tensor:
    own, sizes = block.layer[0], [shape.numel() for shape in shapes]
    mixed = []
    for part, shape, bias in zip(
        queries_keys_values(own, states).split(sizes), shapes, biases, strict=True
    ):
        queries, keys, values = (
            each.transpose(1, 2) for each in part.unflatten(0, shape).unbind(2)
        )
        mixed.append(attend(own.SelfAttention, queries, keys, values, bias))
    return _finish(block, states, torch.cat(mixed), sizes, memories)


def _finish(
    block: Any, states: Tensor, mixed: Tensor, sizes: Sequence[int], memories: Sequence[T5Memory]
) -> Tensor:
    """All of a block that follows the mixing in its self-attention."""
    own = block.layer[0]
    states = states + own.dropout(project(mixed, own.SelfAttention.o))
    if memories:
        states = cross_attention(block.layer[1], states, sizes, memories)
    return feed_forward(block.layer[-1], states)


class _CachedDecoder:
    def __init__(self, runner: T5Runner, memories: Sequence[Tensor]) -> None:
        self._runner, self._stack = runner, runner.model.decoder
        self._memory = T5Memory.of(memories)
        # For each block, its keys and values: [2, rows, heads, tokens so far, head width].
        self._past: dict[int, Tensor] = {}
        self._length, self._positions = 0, torch.empty(0)

    def step(self, tokens: Tensor) -> Tensor:
        stack, length = self._stack, self._length + 1
        states, self._length = stack.embed_tokens(tokens), length
        if length > self._positions.shape[-1]:
            self._positions = _position_bias(stack, length + 63, working_dtype(states))
        bias = self._positions[:, :, length - 1 : length, :length]
        for number, block in enumerate(stack.block):
            newest = queries_keys_values(block.layer[0], states).transpose(0, 1)[:, :, :, None]
            past = torch.cat([self._past[number], newest[1:]], 3) if length > 1 else newest[1:]
            self._past[number] = past
            mixed = attend(block.layer[0].SelfAttention, newest[0], past[0], past[1], bias)
            states = _finish(block, states, mixed, [len(states)], [self._memory])
        states = self._runner.scaled(normed(stack.final_layer_norm, states))
        return self._runner.output.logits(states)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self._past = {number: each.index_select(1, rows) for number, each in self._past.items()}
        if examples is not None:
            self._memory = T5Memory(*(each[examples] for each in self._memory))
