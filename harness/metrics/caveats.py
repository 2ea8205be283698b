"""What a reader of scores must know about the examples and outputs behind them."""

from collections.abc import Iterable, Mapping, Sequence

from harness.metrics.metric import Metric
from harness.records import Example

# sacrebleu warns from this many on. A smaller file is judged by its majority.
_MANY_TOKENIZED, _FEWEST_TOKENIZED = 100, 3


def coverage_notes(metrics: Mapping[str, Metric], examples: Sequence[Example]) -> list[str]:
    """Names the metrics that apply to only some of the examples."""
    ungrounded = [each for each in examples if not (each.grounding or each.context.document)]
    by_count: dict[int, list[str]] = {}
    for name, metric in metrics.items():
        if left_out := sum(not metric.applies_to(each) for each in ungrounded):
            by_count.setdefault(len(examples) - left_out, []).append(name)
    return [
        f"{', '.join(names)}: over the {count:,} of {len(examples):,} examples with a grounding."
        for count, names in by_count.items()
    ]


def tokenization_notes(system: str, outputs: Iterable[str]) -> list[str]:
    """sacrebleu's warning, for outputs such as `We do n't open .`."""
    endings = [text.rstrip().endswith(" .") for text in outputs]
    count = sum(endings)
    if count < _MANY_TOKENIZED and (count < _FEWEST_TOKENIZED or 2 * count <= len(endings)):
        return []
    return [
        f"{system}: {count:,} outputs end in a tokenized period (' .'). It looks like they were "
        "not detokenized, which lowers scores; detokenize them, and score them again."
    ]
