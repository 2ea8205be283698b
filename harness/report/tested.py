"""What was tested, in plain sentences: which systems, on which examples, and how trained."""

from collections.abc import Callable, Iterator

from harness.analysis.comparison import Comparison
from harness.report import glossary, wording
from harness.suites.catalog import SUITES


def about_examples(comparison: Comparison) -> Iterator[str]:
    systems, suite = comparison.systems, comparison.suite
    floors = sum(each.floor for each in systems)
    counts = {"systems": len(systems) - floors, "trivial baselines": floors}
    who = " and ".join(wording.counted(count, what) for what, count in counts.items() if count)
    size = wording.counted(systems[0].examples, "examples")
    if comparison.resampled == "conversations" and comparison.units < systems[0].examples:
        size += f" from {wording.counted(comparison.units, 'conversations')}"
    split = "validation" if comparison.split == "valid" else comparison.split
    source = f"{suite}'s {split} set" if suite else "your data"
    yield f"{who}, on {size} in {'part of ' if comparison.partial else ''}{source}."
    if suite and SUITES.is_built_in(suite):
        yield f"The task is {glossary.task(suite)}."


def about_trainings(comparison: Comparison, name: Callable[[str], str]) -> Iterator[str]:
    groups: dict[tuple[str | None, int], list[str]] = {}
    for system in comparison.systems:
        if not system.floor and any(role.endswith("training") for role in system.folders):
            groups.setdefault((system.preset, len(system.seeds)), []).append(name(system.name))
    explained = set()
    for (preset, runs), names in groups.items():
        text = f"{wording.listed(names)} {'was' if len(names) == 1 else 'were each'} trained "
        text += "once" if runs < 2 else f"{runs} times"
        if preset in glossary.PRESETS:
            text += f" at the preset “{preset}”"
            text += "" if preset in explained else f" ({glossary.PRESETS[preset]})"
            explained.add(preset)
        yield f"{text}."
    if any(len(each.seeds) > 1 for each in comparison.systems):
        yield "A score is the mean over a system's runs."
