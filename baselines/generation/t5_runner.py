"""T5 with next to no padding: groups of like length lie end to end in one flat tensor."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from baselines.generation.runner import TARGET_STEP, Runner, Targets
from baselines.generation.t5_layers import (
    Memory,
    attend,
    cross_attention,
    feed_forward,
    hiding,
    normed,
    queries_keys_values,
)
from harness.engine.backbone import Backbone
from harness.engine.decoding import DecoderState
from harness.engine.devices import working_dtype
from harness.engine.length_groups import TOKENS_A_GROUP, WIDTH_STEP, Group, length_groups
from harness.engine.losses import Output
from harness.engine.subwords import Input


class T5Runner(Runner):
    def __init__(self, backbone: Backbone, gradient_checkpointing: bool) -> None:
        super().__init__(backbone)
        self.model, self._checkpointing = backbone.model, gradient_checkpointing

    @property
    def output(self) -> Output:
        return Output(self.model.lm_head.weight)

    def encode(self, inputs: Sequence[Input]) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        for load in _loads(self._groups(inputs, WIDTH_STEP)):
            found |= _by_input(self._run(self.model.encoder, load), load, inputs)
        return [found[place] for place in range(len(inputs))]

    def logits(self, memories: Sequence[Tensor], targets: Targets) -> Tensor:
        states = self._forced(memories, targets)
        filled = torch.nn.functional.pad(states, (0, 0, 0, targets.packing.rows - len(states)))
        return self.output.logits(filled)[: len(states)]

    def gold_log_probs(self, memories: Sequence[Tensor], targets: Targets) -> Tensor:
        return -self.output.token_nll(self._forced(memories, targets), targets.gold)

    def summed_nll(self, memories: Sequence[Tensor], targets: Targets, smoothing: float) -> Tensor:
        return self.output.summed_nll(self._forced(memories, targets), targets.gold, smoothing)

    def start_decoding(self, memories: Sequence[Tensor], beams: int) -> DecoderState:
        return _CachedDecoder(self, memories)

    def scaled(self, states: Tensor) -> Tensor:
        config = self.model.config
        return states * config.d_model**-0.5 if config.scale_decoder_outputs else states

    def _forced(self, memories: Sequence[Tensor], targets: Targets) -> Tensor:
        inputs = [Input(each, len(each)) for each in targets.inputs]
        groups = list(self._groups(inputs, TARGET_STEP))
        read = [Memory.of([memories[place] for place in group.places]) for group in groups]
        found = _by_input(self._run(self.model.decoder, groups, read), groups, inputs)
        return self.scaled(torch.cat([found[place] for place in range(len(inputs))]))

    def _groups(self, inputs: Sequence[Input], step: int) -> Iterator[Group]:
        return length_groups(
            inputs, 0, self.model.device, widest=self.backbone.most_tokens, merge=False, step=step
        )

    def _run(self, stack: Any, groups: Sequence[Group], memories: Sequence[Memory] = ()) -> Tensor:
        states = stack.dropout(stack.embed_tokens(torch.cat([g.ids.flatten() for g in groups])))
        widest = max(group.ids.shape[1] for group in groups)
        positions = _position_bias(stack, widest, widest).to(working_dtype(states))
        biases = [_bias(positions, group, causal=bool(memories)) for group in groups]
        for block in stack.block:
            arguments = block, states, [group.ids.shape for group in groups], biases, memories
            if self._checkpointing and torch.is_grad_enabled():
                states = checkpoint(_block, *arguments, use_reentrant=False)
            else:
                states = _block(*arguments)
        return stack.dropout(normed(stack.final_layer_norm, states))


def _loads(groups: Iterable[Group]) -> Iterator[list[Group]]:
    """As many groups at a time as fit a CPU's cache, or a GPU's memory."""
    load: list[Group] = []
    for group in groups:
        tokens = sum(each.ids.numel() for each in (*load, group))
        if load and tokens > TOKENS_A_GROUP[group.ids.device.type]:
            yield load
            load = []
        load.append(group)
    yield load


def _by_input(flat: Tensor, groups: Sequence[Group], inputs: Sequence[Input]) -> dict[int, Tensor]:
    lengths = [
        (p, len(inputs[p].ids), group.ids.shape[1]) for group in groups for p in group.places
    ]
    parts = flat.split([size for _, real, width in lengths for size in (real, width - real)])
    return {place: part for (place, *_), part in zip(lengths, parts[::2], strict=True)}


def _position_bias(stack: Any, queries: int, keys: int) -> Tensor:
    """[1, heads, queries, keys], for the last `queries` positions."""
    attention = stack.block[0].layer[0].SelfAttention
    return attention.compute_bias(queries, keys, past_seen_tokens=keys - queries).contiguous()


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
    memories: Sequence[Memory],
) -> Tensor:
    own, sizes = block.layer[0], [shape.numel() for shape in shapes]
    parts = zip(*(each.split(sizes) for each in queries_keys_values(own, states)), strict=True)
    mixed = []
    for part, shape, bias in zip(parts, shapes, biases, strict=True):
        queries, keys, values = (each.unflatten(0, shape).transpose(1, 2) for each in part)
        mixed.append(attend(own.SelfAttention, queries, keys, values, bias))
    return _finish(block, states, torch.cat(mixed), sizes, memories)


def _finish(
    block: Any, states: Tensor, mixed: Tensor, sizes: Sequence[int], memories: Sequence[Memory]
) -> Tensor:
    """All of a block that follows the mixing in its self-attention."""
    own = block.layer[0]
    states = states + own.dropout(own.SelfAttention.o(mixed))
    if memories:
        states = cross_attention(block.layer[1], states, sizes, memories)
    return feed_forward(block.layer[-1], states)


class _CachedDecoder:
    def __init__(self, runner: T5Runner, memories: Sequence[Tensor]) -> None:
        self._runner, self._stack = runner, runner.model.decoder
        self._memory = Memory.of(memories)
        # For each block, its keys and values: [rows, heads, tokens so far, head width].
        self._past: list[list[Tensor]] = [[] for _ in self._stack.block]
        self._length = 0

    def step(self, tokens: Tensor) -> Tensor:
        stack, self._length = self._stack, self._length + 1
        states = stack.embed_tokens(tokens)
        bias = _position_bias(stack, 1, self._length)
        for block, past in zip(stack.block, self._past, strict=True):
            queries, *newest = (e[:, :, None] for e in queries_keys_values(block.layer[0], states))
            past[:] = [torch.cat(pair, 2) for pair in zip(past, newest, strict=False)] or newest
            mixed = attend(block.layer[0].SelfAttention, queries, past[0], past[1], bias)
            states = _finish(block, states, mixed, [len(states)], [self._memory])
        states = self._runner.scaled(normed(stack.final_layer_norm, states))
        return self._runner.output.logits(states)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self._past = [[each[rows] for each in past] for past in self._past]
        if examples is not None:
            self._memory = Memory(*(each[examples] for each in self._memory))
