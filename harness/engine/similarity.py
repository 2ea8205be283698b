"""How alike two texts are, by a pretrained encoder."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from harness.engine.backbone import Backbone, load_frozen
from harness.engine.cpu_kernels import fast_linear_layers
from harness.engine.length_groups import Group
from harness.engine.sentence_encoders import declared_usage
from harness.errors import InputError
from harness.progress import progress

_PAIRS_AT_ONCE, _LONGEST_EMBEDDED = 128, 256


def cosines(model: str, pairs: Sequence[tuple[str, str]], device: str) -> list[float]:
    """Of each question's and answer's sentence embeddings."""
    encoder, usage = load_frozen(model, "encoder", device), declared_usage(model)
    prefixes = usage.get("query_prefix", ""), usage.get("passage_prefix", "")

    def embed(group: Group) -> Tensor:
        states = encoder.states(group)
        if usage.get("pooling") == "first":
            return states[:, 0]
        return (states * group.mask[..., None]).sum(1)

    pairs = [(prefixes[0] + question, prefixes[1] + answer) for question, answer in pairs]
    return _compare("relevance", encoder, pairs, _LONGEST_EMBEDDED, embed, torch.dot)


def bertscores(
    model: str, layer: int, pairs: Sequence[tuple[str, str]], device: str
) -> list[float]:
    """F1 of the greedy matching of tokens (Zhang et al., 2020), without idf or rescaling."""
    encoder = load_frozen(model, "encoder", device)
    if layer > (layers := encoder.model.config.num_hidden_layers):
        raise InputError(f"layer is {layer}, and {model} has {layers}")

    def embed(group: Group) -> Tensor:
        found = encoder.model(**encoder.arguments(group), output_hidden_states=True)
        return found.hidden_states[layer]

    def f1(first: Tensor, second: Tensor) -> Tensor:
        # The tokens that open and close a text may be matched, but need no match themselves.
        alike = first @ second.T
        precision, recall = alike[1:-1].amax(1).mean(), alike[:, 1:-1].amax(0).mean()
        return (2 * precision * recall / (precision + recall)).nan_to_num()

    longest = encoder.subwords.tokenizer.model_max_length
    return _compare("bertscore", encoder, pairs, longest, embed, f1)


@torch.no_grad()
def _compare(
    name: str,
    encoder: Backbone,
    pairs: Sequence[tuple[str, str]],
    longest: int,
    embed: Callable[[Group], Tensor],
    compare: Callable[[Tensor, Tensor], Tensor],
) -> list[float]:
    """`embed` gives [rows, hidden], or [rows, width, hidden] for a vector a token."""
    subwords, found = encoder.subwords, []
    room = min(longest, encoder.most_tokens) - subwords.single_overhead
    with fast_linear_layers(encoder.model.device), progress(name, len(pairs), "responses") as bar:
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            part = pairs[start : start + _PAIRS_AT_ONCE]
            texts = {text: subwords.single(subwords.ids(text, room)) for e in part for text in e}
            rows = encoder.each([*texts.values()], lambda group: normalize(embed(group), dim=-1))
            vectors = {
                text: row[: len(texts[text].ids)] if row.dim() > 1 else row
                for text, row in zip(texts, rows, strict=True)
            }
            found += [float(compare(vectors[first], vectors[second])) for first, second in part]
            bar.update(len(part))
    return found
