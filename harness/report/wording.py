"""How numbers and results are spelled, alike in every form of report."""

from harness.metrics.resampling import DRAWS
from harness.report.scores import Comparison, Difference, Score, SystemScores

ABSENT = "n/a"
RECONSTRUCTION = "reconstruction"
RECONSTRUCTION_NOTE = (
    "† A reconstruction: built from an outline, so it may differ from the original."
)
_SLICE_TITLES = {
    "leak": "Leaked and clean conversations",
    "document": "By whether the speaker saw the document",
    "exchange": "By whether train has the same question and response",
    "gold passage": "By whether the gold passage was retrieved",
    "turn depth": "By the number of earlier turns",
    "response length": "By the number of words in the reference",
    "topic": "By film or other topic",
}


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


def p_number(p: float | None) -> str:
    return p_value(p).removeprefix("p ").removeprefix("= ")


def gap(difference: Difference) -> str:
    ends = "" if difference.low is None else f" [{difference.low:z.2f}, {difference.high:z.2f}]"
    return f"{difference.delta:+z.2f}{ends}"


def number(found: float | None, form: str = "{:z.2f}") -> str:
    return ABSENT if found is None else form.format(found)


def rate(found: float | None) -> str:
    return number(found, "{:,.0f}" if found and found >= 100 else "{:.3g}")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / size:,.1f} {unit}"


def slice_title(label: str) -> str:
    return _SLICE_TITLES.get(label, f"By {label}")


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


def described(name: str, preset: str | None, source: str | None, *more: str) -> str:
    return _with(name, [*_origin(name, preset, source), *more])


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
