"""What a reader of scores must know about the examples and outputs behind them."""

from collections.abc import Iterable, Mapping

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.pasted import PASTED
from harness.analysis.ranking import pastes
from harness.metrics.catalog import find_metric

# sacrebleu warns from this many on. A smaller file is judged by its majority.
_MANY_TOKENIZED, _FEWEST_TOKENIZED = 100, 3


def coverage_notes(rows: Mapping[str, Mapping[str, Score]], examples: int) -> list[str]:
    """Names the metrics that cover only some of the examples. `rows` are by system and metric."""
    by_note: dict[str, dict[str, None]] = {}
    for system, scores in rows.items():
        for metric, score in scores.items():
            if score.examples is None:
                continue
            counts = {each[metric].examples for each in rows.values() if metric in each}
            note = f"over the {score.examples:,} of {examples:,} examples that it applies to"
            if len(counts) > 1:
                note = "over the n examples that it has for a system; a pair is over those of both"
            by_note.setdefault(note, {})[metric] = None
            if score.failed:
                by_note.setdefault(f"failed on {score.failed:,} outputs of {system}", {})[
                    metric
                ] = None
    return [f"{', '.join(metrics)}: {note}." for note, metrics in by_note.items()]


def spending_note(system: str, metric: str, spent: Mapping[str, float]) -> str:
    parts = [f"{spent['requests']:,.0f} requests"] if "requests" in spent else []
    if "prompt" in spent or "completion" in spent:
        read, written = spent.get("prompt", 0), spent.get("completion", 0)
        parts.append(f"{read:,.0f} tokens read, {written:,.0f} written")
    if "dollars" in spent:
        parts.append(f"${spent['dollars']:,.2f}")
    return f"Measuring {metric} for {system}: {', '.join(parts)}."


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


def about_suspects(systems: list[SystemScores]) -> list[str]:
    return [f"{each.name} is not ranked: {each.suspect}" for each in systems if each.suspect]


def caveats(comparison: Comparison) -> list[str]:
    notes = about_suspects(comparison.systems)
    if comparison.partial:
        notes.append("Partial result: only some of the split's examples were scored.")
    if comparison.resampled == "rows":
        notes.append(
            "Rows were resampled, as none names its conversation. If some share one, the "
            "intervals are too narrow: add a `conversation` field."
        )
    topped = [name for name in comparison.metrics if find_metric(name).topped_by_floors]
    if topped and any(each.floor for each in comparison.systems):
        notes.append(
            f"No floor is marked as the best on {', '.join(topped)}: copying the context, or "
            "declining without one, can score well there and help nobody."
        )
    notes += [
        f"{each.name} cannot lead on faithfulness: {each.shares[PASTED]:.0f}% of its responses "
        "only paste what it read."
        for each in filter(pastes, comparison.systems)
    ]
    return [*notes, *_about_metrics(comparison), *_about_single_runs(comparison)]


def _about_metrics(comparison: Comparison) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for metric in comparison.metrics:
        scores = [each.scores[metric] for each in comparison.systems if metric in each.scores]
        some = "" if all(score.note for score in scores) else "for some systems, "
        found = [some + score.note for score in scores if score.note]
        if len({score.signature for score in scores}) > 1:
            found.insert(0, "systems with different signatures are not compared")
        for reason in dict.fromkeys(found):
            reasons.setdefault(reason, []).append(metric)
    return [f"{', '.join(metrics)}: {reason}." for reason, metrics in reasons.items()]


def _about_single_runs(comparison: Comparison) -> list[str]:
    if not any(len(each.seeds) == 1 for each in comparison.systems):
        return []
    return [
        "One training gives no verdict on a design: where a trained system has a single seed, and "
        "so no ±, its intervals are of this run alone. For verdicts, repeat the command with "
        "--seed 1 --seed 2 --seed 3."
    ]
