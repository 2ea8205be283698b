"""How numbers and results are spelled, alike in every form of report."""

import math
from collections.abc import Iterable, Iterator, Sequence

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.slices import BINS
from harness.analysis.usage import PERCENTILES
from harness.analysis.verdicts import Difference

_ABOUT_OUTPUTS = {
    "empty": "empty outputs",
    "failed": "outputs failed",
    "filtered": "outputs were stopped by a content filter",
    "refused": "requests were refused",
    "hit-limit": "outputs were cut at output_tokens",
    "reasoning": "replies had their reasoning removed",
    "no-temperature": "requests went without temperature, which the endpoint refused",
    "no-limit": "requests went without output_tokens, which the endpoint refused",
    "no-history": "requests went without their earlier turns, which the template has no place for",
    "dropped-turns": "prompts lost old turns to fit the window",
    "dropped-passages": "prompts lost passages to fit the window",
    "cut-text": "prompts had their document or newest turn cut to fit the window",
}

ABSENT = "n/a"
PLANNING = ("detectable", "more")
RECONSTRUCTION = "reconstruction"
RECONSTRUCTION_NOTE = (
    "† A reconstruction: a published design rebuilt from its outline, so it may differ from the "
    "original."
)
STAR_NOTE = "* the best, or not significantly behind it (paired tests, corrected for their number)"
DETECTABLE_NOTE = (
    "Detectable: the true difference that this test would find four times in five. More: what "
    "would lower it most. For a single run both it and the interval leave out the seed's effect."
)
# With the groups that each has. A label of the user's may have the same name and other groups.
_SLICE_TITLES = {
    "leak": ("Leaked and clean conversations", ("leaked", "clean")),
    "document": ("By whether the speaker saw the document", ("seen", "unseen")),
    "exchange": ("By whether train has the same question and response", ("repeated", "new")),
    "gold passage": ("By whether the gold passage was retrieved", ("retrieved", "missed")),
    "turn depth": ("By the number of earlier turns", BINS),
    "response length": ("By the number of words in the reference", BINS),
}


def value(score: Score) -> str:
    return f"{score.value:.2f}" + ("" if score.sd is None else f" ± {score.sd:.2f}")


def interval(score: Score) -> str:
    ends = "" if score.low is None else f"[{score.low:.2f}, {score.high:.2f}]"
    return f"{ends}{_size(score.examples)}".strip()


def _size(examples: int | None) -> str:
    return "" if examples is None else f" n={examples:,}"


def cell(score: Score | None) -> str:
    return f"{value(score)} {interval(score)}".strip() if score else ABSENT


def p_value(p: float | None) -> str:
    if p is None:
        return "no test"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def p_number(p: float | None) -> str:
    return p_value(p).removeprefix("p ").removeprefix("= ")


def verdict(difference: Difference) -> str:
    if difference.one_run:
        return f"no verdict; this run: {p_value(difference.p_this_run)}"
    if difference.p is None:
        return "no test"
    return f"{'' if difference.significant else 'not '}significant, {p_value(difference.p)}"


def planning(difference: Difference) -> list[str]:
    """The cells under `PLANNING`."""
    size = "" if difference.detectable is None else f"{difference.detectable:.2f}"
    return [size, difference.would_help or ""]


def advice(difference: Difference) -> str:
    """For an undecided pair, as sentences."""
    sentences = []
    if difference.detectable is not None and not difference.one_run:
        sentences.append(f"This test could have found a difference of {difference.detectable:.2f}.")
    if difference.would_help:
        sentences.append(f"More {difference.would_help} would help most.")
    return " ".join(sentences)


def gap(difference: Difference) -> str:
    ends = "" if difference.low is None else f" [{difference.low:z.2f}, {difference.high:z.2f}]"
    return f"{difference.delta:+z.2f}{ends}{_size(difference.examples)}"


def number(found: float | None, form: str = "{:z.2f}") -> str:
    return ABSENT if found is None else form.format(found)


def rate(found: float | None) -> str:
    return number(found, "{:,.0f}" if found and found >= 100 else "{:.3g}")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / size:,.1f} {unit}"


def seconds(found: float | None) -> str:
    return number(found, "{:.3f} s" if found and found < 10 else "{:,.1f} s")


def money(found: float | None) -> str:
    """With two significant digits at least, since a small run costs less than a cent."""
    places = max(2, 1 - math.floor(math.log10(found))) if found else 2
    return number(found, f"{{:,.{places}f}}")


def slice_title(label: str, groups: Iterable[str]) -> str:
    title, built_in = _SLICE_TITLES.get(label, ("", ()))
    return title if title and set(groups) <= set(built_in) else f"By {label}"


def counted(number: int, plural: str) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """Such as "a, b and c", or past `most` names, "a, b, c and 9 others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def amount(size: float) -> str:
    """Without its sign. A gap that is not 0 never reads as 0.00."""
    return f"{abs(size):.2f}" if abs(size) >= 0.005 or not size else "less than 0.01"


def tags(system: SystemScores) -> list[str]:
    """What a reader must know beside a system's name."""
    found = ["floor"] if system.floor else []
    found += _origin(system.name, system.preset, system.source)
    if system.oracle and "oracle" not in system.name:
        found.append(f"oracle {system.oracle}")
    if len(system.seeds) > 1:
        found.append(f"{len(system.seeds)} seeds")
    return [*found, "not ranked"] if system.suspect else found


def tagged(system: SystemScores) -> str:
    return _with(system.name, tags(system))


def named(system: SystemScores) -> str:
    """For a sentence, which has room for no tag but this one."""
    return described(system.name, None, system.source)


def described(name: str, preset: str | None, source: str | None, *more: str) -> str:
    return _with(name, [*_origin(name, preset, source), *more])


def marked(name: str, source: str | None) -> str:
    """For where a tag does not fit. `RECONSTRUCTION_NOTE` explains the mark."""
    return f"{name}†" if source == RECONSTRUCTION else name


def _origin(name: str, preset: str | None, source: str | None) -> list[str]:
    found = [preset] if preset and preset not in name.partition("(")[2] else []
    return [*found, RECONSTRUCTION] if source == RECONSTRUCTION else found


def _with(name: str, remarks: list[str]) -> str:
    return f"{name} ({', '.join(remarks)})" if remarks else name


def title(comparison: Comparison) -> str:
    name = f"{comparison.suite} {comparison.split}" if comparison.suite else "Your data"
    other_data = [f"other data, {comparison.variant[:8]}"] if comparison.variant else []
    return _with(name, [*other_data, "partial"] if comparison.partial else other_data)


def method(comparison: Comparison) -> str:
    text = f"{counted(comparison.systems[0].examples, 'examples')}."
    several = any(len(system.seeds) > 1 for system in comparison.systems)
    if comparison.units > 1:
        units = counted(comparison.units, comparison.resampled)
        text += f" In brackets: the 95% interval, over the {units}"
        text += " and, where a system has several, its seeds." if several else "."
    if several:
        text += " After ±: the standard deviation over seeds."
    return text


def about_outputs(system: SystemScores) -> Iterator[str]:
    name = named(system)
    if len(system.seeds) > 1:
        name += ", in an average seed"
    for what, remark in _ABOUT_OUTPUTS.items():
        if count := system.counts.get(what):
            yield f"{name}: {round(count, 1):,g} {remark}."


def about_usage(system: SystemScores) -> Iterator[str]:
    name = system.name
    if tokens := system.tokens:
        yield f"{name} read {tokens['prompt']:,} tokens and wrote {tokens['completion']:,}."
    if latency := system.latency:
        times = ", ".join(f"{each} {seconds(getattr(latency, each))}" for each in PERCENTILES)
        yield f"{name}: latency {times}, over {counted(latency.responses, 'responses')}."
    if (cost := system.money) and cost.note:
        yield f"{name} cannot be priced: {cost.note}."
    elif cost:
        each = money(cost.per_thousand)
        yield f"{name} cost {money(cost.total)} at the stated price, or {each} per 1,000 responses."
