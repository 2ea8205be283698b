"""How numbers and results are spelled, alike in every form of report."""

from harness.metrics.resampling import DRAWS
from harness.report.scores import Comparison, Score, SystemScores

ABSENT = "n/a"


def value(score: Score) -> str:
    return f"{score.value:.2f}" + ("" if score.sd is None else f" ± {score.sd:.2f}")


def interval(score: Score) -> str:
    return "" if score.low is None else f"[{score.low:.2f}, {score.high:.2f}]"


def cell(score: Score | None) -> str:
    return f"{value(score)} {interval(score)}".strip() if score else ABSENT


def p_value(p: float | None) -> str:
    if p is None:
        return "no test"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def counted(number: int, plural: str) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"


def tags(system: SystemScores) -> list[str]:
    """What a reader must know beside a system's name."""
    found = [
        "floor" if system.floor else None,
        system.preset
        if system.preset and system.preset not in system.name.partition("(")[2]
        else None,
        "reconstruction" if system.source == "reconstruction" else None,
        f"{len(system.seeds)} seeds" if len(system.seeds) > 1 else None,
    ]
    return [tag for tag in found if tag]


def tagged(system: SystemScores) -> str:
    return f"{system.name} ({', '.join(tags(system))})" if tags(system) else system.name


def title(comparison: Comparison) -> str:
    name = f"{comparison.suite} {comparison.split}" if comparison.suite else "Your references"
    return name + (" (partial)" if comparison.partial else "")


def method(comparison: Comparison) -> str:
    text = f"{counted(comparison.systems[0].examples, 'examples')}."
    if comparison.units > 1:
        units = counted(comparison.units, comparison.resampled)
        text += f" In brackets: the 95% interval, from {DRAWS:,} bootstrap draws of the {units}."
    if any(len(system.seeds) > 1 for system in comparison.systems):
        text += " After ±: the standard deviation over seeds, which the interval does not include."
    return text
