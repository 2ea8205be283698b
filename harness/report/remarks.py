"""What a reader must be told beside a comparison's numbers."""

from collections.abc import Iterator

from harness.report import wording
from harness.report.scores import Comparison, SystemScores

_ABOUT_OUTPUTS = {
    "empty": "empty outputs, each scored 0",
    "failed": "outputs failed",
    "filtered": "outputs were stopped by a content filter",
    "refused": "requests were refused",
    "hit-limit": "outputs were cut at output_tokens",
    "reasoning": "replies had their reasoning removed",
    "no-temperature": "requests went without temperature, which the endpoint refused",
    "no-limit": "requests went without output_tokens, which the endpoint refused",
    "dropped-turns": "prompts lost old turns to fit the window",
    "dropped-passages": "prompts lost passages to fit the window",
    "cut-text": "prompts had their document or newest turn cut to fit the window",
}


def about_outputs(system: SystemScores) -> Iterator[str]:
    name = wording.named(system)
    if len(system.seeds) > 1:
        name += ", in an average seed"
    for what, remark in _ABOUT_OUTPUTS.items():
        if count := system.counts.get(what):
            yield f"{name}: {round(count, 1):,g} {remark}."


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
