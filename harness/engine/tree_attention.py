"""A causal model of `transformers`, run on one flat row of tokens from many sequences.

Only attention mixes tokens in such a model. So the library runs all else, and calls the attention
here, which lets each token see the earlier tokens of its own sequence and no others.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import dropout as drop, scaled_dot_product_attention

from harness.engine.devices import working_dtype
from harness.engine.packed_linear import onednn_linear, suits_onednn
from harness.engine.packing import Integers
from harness.engine.prefix_tree import PrefixTree
from harness.engine.transfers import to_device

# The tests hold each of these to the library's own result. A model that is not listed may carry a
# state from token to token, or take positions from its input's shape.
ARCHITECTURES = (
    *("cohere", "cohere2", "gemma", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "granite"),
    *("llama", "mistral", "mixtral", "olmo2", "olmo3", "opt", "phi", "phi3", "qwen2", "qwen3"),
    *("qwen3_moe", "smollm3", "stablelm", "starcoder2"),
)
# oneDNN compiles a kernel for each shape, and CUDA's attention copies a mask of another width.
KEYS_STEP = 32

_NAME = "prefix_tree"
# A block's queries all meet all of its keys, so small blocks waste less. A GPU needs large ones.
_QUERIES_A_BLOCK = {"cpu": 128, "cuda": 2048}
_MANY_QUERIES = 64


class KeyValues:
    """Each layer's keys and values, [heads, slots, head width]."""

    def __init__(self) -> None:
        self.size = 0
        self._layers: dict[nn.Module, list[Tensor]] = {}

    def rearrange(self, slots: Integers, room: int, device: torch.device) -> None:
        """Keep these slots, in this order, and add `room` more."""
        self.size = len(slots) + room
        if not len(slots):
            self._layers = {}
        # The room is filled too: masking a key or value would not hide a NaN in it.
        index = to_device(np.pad(slots, (0, room)), device)
        for layer, pair in self._layers.items():
            self._layers[layer] = [each.index_select(1, index) for each in pair]

    def write(self, layer: nn.Module, slots: Tensor, *new: Tensor) -> list[Tensor]:
        if layer not in self._layers:
            self._layers[layer] = [e.new_zeros(len(e), self.size, e.shape[2]) for e in new]
        pairs = zip(self._layers[layer], new, strict=True)
        return [whole.index_copy_(1, slots, part) for whole, part in pairs]


class Block(NamedTuple):
    """Consecutive queries, and the slots of the keys that any of them may see.

    `related` is [queries, keys], and true where both are of one sequence.
    """

    keys: Tensor | slice
    key_positions: Tensor
    related: Tensor

    @classmethod
    def of(
        cls, paths: Sequence[Integers], queries: Sequence[int], keys: Integers, device: torch.device
    ) -> Self:
        """So many queries of each path. `keys` are the paths' distinct slots, in rising order."""
        width = len(keys) + -len(keys) % KEYS_STEP
        related, positions = np.zeros((len(paths), width), bool), np.zeros(width, np.int64)
        for row, path in enumerate(paths):
            columns = np.searchsorted(keys, path)
            related[row, columns], positions[columns] = True, np.arange(len(path))
        rows = to_device(np.repeat(np.arange(len(paths)), queries), device)
        return cls(
            to_device(np.pad(keys, (0, width - len(keys)), "edge"), device),
            to_device(positions, device),
            to_device(related, device).index_select(0, rows),
        )


@dataclass(frozen=True)
class Pass:
    """Tokens that go through the model together. Without `memory`, they see only each other."""

    ids: Tensor
    positions: Tensor
    slots: Tensor
    blocks: Sequence[Block]
    memory: KeyValues | None

    @classmethod
    def of(
        cls, tree: PrefixTree, start: int, stop: int, memory: KeyValues | None, device: torch.device
    ) -> Self:
        """Of the tree's new tokens from `start` up to `stop`."""
        blocks, size = [], _QUERIES_A_BLOCK[device.type]
        for first in range(start, stop, size):
            branches = tree.branches(first, min(first + size, stop))
            paths, queries = [each.path for each in branches], [len(p) - n for p, n in branches]
            blocks.append(Block.of(paths, queries, np.unique(np.concatenate(paths)), device))
        slots = tree.first_slot + np.arange(start, stop)
        planes = np.stack([tree.ids[start:stop], tree.positions[start:stop], slots])
        ids, positions, on_device = to_device(planes, device)
        return cls(ids, positions, on_device, blocks, memory)

    def logits(self, model: Any, wanted: Tensor | None = None) -> Tensor:
        """[tokens, vocabulary], of all the tokens or of those at the places `wanted`."""
        token = _current.set(self)
        try:
            return model(
                input_ids=self.ids[None],
                position_ids=self.positions[None],
                # Without one, the library would look for packed sequences, and wait for a GPU.
                attention_mask=torch.ones_like(self.ids[None]),
                use_cache=False,
                logits_to_keep=0 if wanted is None else wanted,
            ).logits[0]
        finally:
            _current.reset(token)


_current: ContextVar[Pass] = ContextVar("pass")


def takes_trees(config: Any, window: int) -> bool:
    rope = getattr(config, "rope_parameters", None) or {}
    # LongRoPE turns to other frequencies for all tokens once any is past this position.
    switches = rope.get("rope_type") == "longrope" and (
        window > rope["original_max_position_embeddings"]
    )
    both_ways = getattr(config, "use_bidirectional_attention", False)
    causal = getattr(config, "is_causal", True) and not both_ways
    return config.model_type in ARCHITECTURES and causal and not switches


def use_tree_attention(model: Any) -> None:
    """From then on, it runs only through a `Pass`."""
    transformers.AttentionInterface.register(_NAME, _attend)
    transformers.AttentionMaskInterface.register(_NAME, _Masks)
    model.set_attn_implementation(_NAME)


class _Masks:
    """The library makes one for each kind of layer, and hands it to those layers as their mask.

    Its `mask_function` says which positions see which, and so holds any sliding window.
    """

    def __init__(self, mask_function: Callable[..., Tensor], **_: Any) -> None:
        self.tokens, self._sees = _current.get(), mask_function
        self.sizes = [len(block.related) for block in self.tokens.blocks]
        self._made: dict[tuple[int, torch.dtype], list[Tensor]] = {}

    def additive(self, repeats: int, dtype: torch.dtype) -> list[Tensor]:
        """Each block's, [repeats * queries, keys]."""
        if (repeats, dtype) not in self._made:
            masks, positions = [], self.tokens.positions.split(self.sizes)
            for block, own in zip(self.tokens.blocks, positions, strict=True):
                seen = block.related & self._sees(0, 0, own[:, None], block.key_positions)
                mask = torch.full_like(seen, -torch.inf, dtype=dtype).masked_fill_(seen, 0)
                masks.append(mask.repeat(repeats, 1))
            self._made[repeats, dtype] = masks
        return self._made[repeats, dtype]


def _attend(
    layer: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: _Masks,
    dropout: float = 0.0,
    scaling: float | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """From [1, heads, tokens, head width] to [1, tokens, heads, head width]."""
    tokens, dtype = attention_mask.tokens, working_dtype(value)
    query, key, value = query[0].to(dtype), key[0].to(dtype), value[0].to(dtype)
    if tokens.memory:
        key, value = tokens.memory.write(layer, tokens.slots, key, value)
    heads, width = query.shape[0], query.shape[-1]
    masks, parts = attention_mask.additive(heads // len(key), dtype), []
    for block, own, mask in zip(
        tokens.blocks, query.split(attention_mask.sizes, 1), masks, strict=True
    ):
        # Heads that share their keys become further queries, so the keys are read once.
        queries = own.reshape(len(key), -1, width)
        keys, values = _select(key, block.keys), _select(value, block.keys)
        mixed = _mix(queries, keys, values, mask, scaling or width**-0.5, softcap, dropout)
        parts.append(mixed.reshape(heads, own.shape[1], -1).transpose(0, 1))
    return torch.cat(parts)[None], None


def _select(states: Tensor, slots: Tensor | slice) -> Tensor:
    return states[:, slots] if isinstance(slots, slice) else states.index_select(1, slots)


def _mix(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    scale: float,
    softcap: float | None,
    dropout: float,
) -> Tensor:
    # With many queries, a CPU's fused kernel takes about twice as long as oneDNN's products.
    plain = queries.shape[1] >= _MANY_QUERIES and suits_onednn(queries)
    # PyTorch's own products go to oneDNN only in bfloat16.
    if softcap or (plain and queries.dtype == torch.bfloat16):
        scores = (queries * scale) @ keys.mT
        if softcap:
            scores = (scores / softcap).tanh() * softcap
        return drop(scores.add_(mask).softmax(-1), dropout).to(values.dtype) @ values
    if plain and not torch.is_grad_enabled():
        heads = zip(queries * scale, keys, values, strict=True)
        return torch.stack(
            [onednn_linear(onednn_linear(q, k).add_(mask).softmax(-1), v.T) for q, k, v in heads]
        )
    return scaled_dot_product_attention(
        queries[None], keys[None], values[None], mask, dropout, scale=scale
    )[0]
