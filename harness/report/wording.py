"""How numbers and results are spelled, alike in every form of report."""

from harness.metrics.resampling import DRAWS
from harness.report.scores import Comparison, Score, SystemScores

ABSENT = "n/a"
RECONSTRUCTION = "reconstruction"
RECONSTRUCTION_NOTE = (
    "† A reconstruction: built from an outline, so it may differ from the original."
)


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
    seeds = [f"{len(system.seeds)} seeds"] * (len(system.seeds) > 1)
    oracle = [f"oracle {system.oracle}"] * bool(system.oracle and "oracle" not in system.name)
    origin = _origin(system.name, system.preset, system.source)
    return ["floor"] * system.floor + origin + oracle + seeds


def tagged(system: SystemScores) -> str:
    return _with(system.name, tags(system))


def described(name: str, preset: str | None, source: str | None) -> str:
    return _with(name, _origin(name, preset, source))


def marked(name: str, source: str | None) -> str:
    """For where a tag does not fit. `RECONSTRUCTION_NOTE` explains the mark."""
    return name + "†" * (source == RECONSTRUCTION)


def _origin(name: str, preset: str | None, source: str | None) -> list[str]:
    found = [preset] if preset and preset not in name.partition("(")[2] else []
    return found + [RECONSTRUCTION] * (source == RECONSTRUCTION)


def _with(name: str, remarks: list[str]) -> str:
    return f"{name} ({', '.join(remarks)})" if remarks else name


def title(comparison: Comparison) -> str:
    name = f"{comparison.suite} {comparison.split}" if comparison.suite else "Your references"
    other_data = [f"other data, {comparison.variant[:8]}"] if comparison.variant else []
    return _with(name, other_data + ["partial"] * comparison.partial)


def method(comparison: Comparison) -> str:
    text = f"{counted(comparison.systems[0].examples, 'examples')}."
    if comparison.units > 1:
        units = counted(comparison.units, comparison.resampled)
        text += f" In brackets: the 95% interval, from {DRAWS:,} bootstrap draws of the {units}."
    if any(len(system.seeds) > 1 for system in comparison.systems):
        text += " After ±: the standard deviation over seeds, which the interval does not include."
    return text
