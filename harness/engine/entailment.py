"""How likely a premise is to entail a hypothesis, by a pretrained classifier."""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from harness.engine.backbone import Backbone, Shelf
from harness.engine.devices import autocast, choose_device
from harness.engine.length_groups import Group
from harness.engine.memory import reuse_freed_memory
from harness.engine.subwords import Input
from harness.progress import progress
from harness.systems.backbones import entailment_label
from harness.systems.settings import PretrainedSettings
from harness.text import normalize

_WINDOW = 512
_LONGEST_HYPOTHESIS = 256
_PAIRS_AT_ONCE = 256


def entailment_probabilities(
    model: str, pairs: Sequence[tuple[str, str]], device: str = "auto", precision: str = "float32"
) -> list[float]:
    """A long premise is read in windows that overlap by half, and the best one counts."""
    reuse_freed_memory()
    device, label = choose_device(device), entailment_label(model)
    judge = Shelf(None, device).take(
        ["judge"], model, "classifier", PretrainedSettings(backbone=model)
    )
    judge.to(device).eval()

    def probability(group: Group) -> Tensor:
        return judge.model(**judge.arguments(group)).logits.float().softmax(-1)[:, label].cpu()

    distinct = [pair for pair in dict.fromkeys(pairs) if all(map(str.strip, pair))]
    found: dict[tuple[str, str], float] = {}
    with (
        torch.no_grad(),
        autocast(torch.device(device), precision),
        progress("entailment", len(distinct), "responses") as bar,
    ):
        for start in range(0, len(distinct), _PAIRS_AT_ONCE):
            windows = {
                pair: list(_windows(judge, *pair)) for pair in distinct[start:][:_PAIRS_AT_ONCE]
            }
            scores = iter(
                judge.each([each for own in windows.values() for each in own], probability)
            )
            found |= {
                pair: max(map(float, islice(scores, len(own)))) for pair, own in windows.items()
            }
            bar.update(len(windows))
    return [found.get(pair, 0.0) for pair in pairs]


def _windows(judge: Backbone, premise: str, hypothesis: str) -> Iterator[Input]:
    subwords, width = judge.subwords, min(_WINDOW, judge.most_tokens)
    claim = subwords.ids(normalize(hypothesis), min(_LONGEST_HYPOTHESIS, width // 2))
    ids, room = subwords.tokens(premise).ids, width - subwords.pair_overhead - len(claim)
    last = max(len(ids) - room, 0)
    for start in (*range(0, last, room // 2), last):
        yield subwords.pair(ids[start : start + room], claim)
