"""Whether one system's lead over another comes from the length of their outputs."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle

import numpy as np

from harness.analysis.estimate import Estimate
from harness.analysis.estimator import Mask, Measured
from harness.analysis.verdicts import Difference
from harness.metrics import ngrams
from harness.metrics.metric import Numbers

# Lengths are alike while the longer is at most this many times the shorter.
_ALIKE_SYSTEMS, _ALIKE_OUTPUTS = 1.1, 1.25
# A lead comes from length if less than this share of it is left without length's part.
_LEFT = 0.5
_FEWEST_ALIKE = 30

_Scores = Mapping[str, Measured]


def with_length(difference: Difference, a: _Scores, b: _Scores) -> Difference:
    """With `from_length` set, if it applies. `a` and `b` are all the scores of its two sides."""
    name = difference.metric
    if not (a[name].metric.depends_on_length and difference.delta):
        return difference
    leader, rival = (a, b) if difference.delta > 0 else (b, a)
    return replace(difference, from_length=_reason(name, abs(difference.delta), leader, rival))


def _reason(name: str, lead: float, leader: _Scores, rival: _Scores) -> str | None:
    ours, theirs = leader[name], rival[name]
    our_counts, their_counts = _ngram_counts(name, leader), _ngram_counts(name, rival)
    if not (our_counts and their_counts):
        return None
    both = ours.covered & theirs.covered
    our_sums, their_sums = (
        np.array([both @ table for table in counts]) for counts in (our_counts, their_counts)
    )
    own, other = (float(ngrams.mean_length(each).mean()) for each in (our_sums, their_sums))
    if max(own, other) <= _ALIKE_SYSTEMS * min(own, other):
        return None
    lengths = f"its outputs average {own:.1f} tokens against {other:.1f}"
    if own > other and (formula := ours.metric.without_brevity):
        left = float(formula(our_sums).mean() - formula(their_sums).mean())
        how = "without BLEU's penalty for short outputs it would be"
        return f"{lengths}, and {how} {_standing(left)}" if left < _LEFT * lead else None
    # Saying more raises recall, and saying less precision. Length does not win on the other too.
    unaided = ngrams.word_precision if own > other else ngrams.word_recall
    if unaided(our_sums).mean() > unaided(their_sums).mean():
        return None
    found = _lead_at_like_length(ours, theirs, our_counts, their_counts, lead)
    if found is None:
        return None
    return f"{lengths}, and where the two are about as long it is {_standing(found)}"


def _ngram_counts(name: str, scores: _Scores) -> list[Numbers]:
    """A BLEU's stored statistic for each seed: the metric's own, or else another's of the row."""
    for each in (scores[name], *scores.values()):
        if each.metric.without_brevity and list(each.tables) == list(scores[name].tables):
            return [tables[0] for tables in each.tables.values()]
    return []


def _lead_at_like_length(
    ours: Measured,
    theirs: Measured,
    our_counts: list[Numbers],
    their_counts: list[Numbers],
    lead: float,
) -> float | None:
    """On the examples whose two outputs are alike in length. None unless it is clearly smaller."""
    both, formula = ours.covered & theirs.covered, ours.metric.formula
    our_seeds = cycle(zip(ours.tables.values(), our_counts, strict=True))
    their_seeds = cycle(zip(theirs.tables.values(), their_counts, strict=True))
    # Each seed meets one of the other side's, since a mean length over seeds is no output's.
    pairs: list[tuple[Mask, list[Numbers], list[Numbers]]] = []
    for _ in range(max(len(our_counts), len(their_counts))):
        (own, own_counts), (other, other_counts) = next(our_seeds), next(their_seeds)
        pairs.append((both & _alike(own_counts, other_counts), own, other))
    if min(alike.sum() for alike, _, _ in pairs) < _FEWEST_ALIKE:
        return None
    gaps = [
        formula(*[alike @ each for each in own]) - formula(*[alike @ each for each in other])
        for alike, own, other in pairs
    ]
    if (left := float(np.mean(gaps))) >= _LEFT * lead:
        return None
    sample = np.any([alike for alike, _, _ in pairs], axis=0)
    conversations = ours.conversations(sample)

    def sums(alike: Mask, tables: list[Numbers]) -> list[Numbers]:
        return [conversations.sums(each[sample] * alike[sample, None]) for each in tables]

    a = Estimate.of(formula, [sums(alike, own) for alike, own, _ in pairs], conversations)
    b = Estimate.of(formula, [sums(alike, other) for alike, _, other in pairs], conversations)
    high = (a - b).interval[1]
    return left if high is not None and high < lead else None


def _alike(ours: Numbers, theirs: Numbers) -> Mask:
    own, other = ngrams.output_length(ours), ngrams.output_length(theirs)
    shorter = np.minimum(own, other)
    return (shorter > 0) & (np.maximum(own, other) <= _ALIKE_OUTPUTS * shorter)


def _standing(lead: float) -> str:
    if not round(lead, 2):
        return "level"
    return f"only {lead:.2f} ahead" if lead > 0 else f"{-lead:.2f} behind"
