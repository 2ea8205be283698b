"""How likely a premise is to entail a hypothesis, by a pretrained classifier."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from harness.engine.backbone import Backbone, load_frozen
from harness.engine.backbone_files import entailment_label
from harness.engine.cpu_kernels import fast_linear_layers
from harness.engine.devices import autocast
from harness.engine.length_groups import Group
from harness.engine.subwords import Input
from harness.progress import progress
from harness.text import normalize

_WINDOW = 512
_LONGEST_HYPOTHESIS = 256
_PAIRS_AT_ONCE = 256


def entailment_probabilities(
    model: str, pairs: Sequence[tuple[str, str]], device: str = "auto", precision: str = "float32"
) -> list[float]:
    """A long premise is read in windows that overlap by half, and the best one counts.

    A long hypothesis is judged in equal parts, and the least supported one counts.
    """
    label, judge = entailment_label(model), load_frozen(model, "classifier", device)

    def probability(group: Group) -> Tensor:
        return judge.model(**judge.arguments(group)).logits.float().softmax(-1)[:, label].cpu()

    distinct = [pair for pair in dict.fromkeys(pairs) if all(map(str.strip, pair))]
    found: dict[tuple[str, str], float] = {}
    with (
        torch.no_grad(),
        autocast(judge.model.device, precision),
        fast_linear_layers(judge.model.device),
        progress("entailment", len(distinct), "responses") as bar,
    ):
        for start in range(0, len(distinct), _PAIRS_AT_ONCE):
            claims = {
                pair: [list(_windows(judge, pair[0], part)) for part in _parts(judge, pair[1])]
                for pair in distinct[start:][:_PAIRS_AT_ONCE]
            }
            inputs = [each for parts in claims.values() for windows in parts for each in windows]
            scores = map(float, judge.each(inputs, probability))
            for pair, parts in claims.items():
                found[pair] = min([max(islice(scores, len(windows))) for windows in parts])
            bar.update(len(claims))
    return [found.get(pair, 0.0) for pair in pairs]


def inference_logits(
    title: str, model: str, pairs: Sequence[tuple[str, str]], device: str, precision: str
) -> list[list[float]]:
    """Of entailment, neutrality and contradiction, for pairs that are short enough to read whole.

    A classifier with two labels is never neutral.
    """
    entails, judge = entailment_label(model), load_frozen(model, "classifier", device)
    labels = judge.model.config.id2label
    others = sorted(labels.keys() - {entails}, key=lambda n: "contra" in labels[n].lower())
    subwords, width = judge.subwords, min(_WINDOW, judge.most_tokens)
    inputs = {}
    for premise, hypothesis in dict.fromkeys(pairs):
        claim = subwords.ids(hypothesis, width // 2)
        room = width - subwords.pair_overhead - len(claim)
        inputs[premise, hypothesis] = subwords.pair(subwords.ids(premise, room), claim)

    def logits(group: Group) -> Tensor:
        bar.update(len(group.places))
        return judge.model(**judge.arguments(group)).logits[:, [entails, others[0], others[-1]]]

    with (
        torch.no_grad(),
        autocast(judge.model.device, precision),
        fast_linear_layers(judge.model.device),
        progress(title, len(inputs), "claims") as bar,
    ):
        found = dict(zip(inputs, judge.each([*inputs.values()], logits), strict=True))
    return [found[pair].tolist() for pair in pairs]


def _parts(judge: Backbone, hypothesis: str) -> list[list[int]]:
    ids = judge.subwords.ids(normalize(hypothesis))
    count = math.ceil(len(ids) / min(_LONGEST_HYPOTHESIS, judge.most_tokens // 2)) or 1
    return [ids[n * len(ids) // count : (n + 1) * len(ids) // count] for n in range(count)]


def _windows(judge: Backbone, premise: str, claim: list[int]) -> Iterator[Input]:
    subwords, width = judge.subwords, min(_WINDOW, judge.most_tokens)
    ids, room = subwords.tokens(premise).ids, width - subwords.pair_overhead - len(claim)
    last = max(len(ids) - room, 0)
    for start in (*range(0, last, room // 2), last):
        yield subwords.pair(ids[start : start + room], claim)
