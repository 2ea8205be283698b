"""Rows without ids belong to examples by their order alone, which may not be the user's."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.errors import InputError
from harness.languages import matching_words
from harness.notes import note
from harness.records import Example

_MOST_COMPARED = 500


def natural_key(name: str) -> list[tuple[str, int, str]]:
    """Sorts 2 before 10."""
    parts = re.findall(r"([^0-9]*)0*([0-9]*)", name)
    return [(text, len(digits), digits) for text, digits in parts]


def check_order(path: Path, texts: Mapping[str, str], examples: Sequence[Example]) -> None:
    """`texts` has the rows by the ids that they were given. Refuse if another order fits better."""
    taken, said = list(texts), list(texts.values())
    references = {each.id: " ".join(each.references) for each in examples}
    others = {
        "their ids' order as text": sorted(examples, key=lambda each: each.conversation),
        "their ids' order as numbers": sorted(examples, key=lambda e: natural_key(e.conversation)),
    }
    if examples[0].context.turns:
        others["the order of `harness data export`"] = list(examples)
    for what, other in others.items():
        moved = [n for n, each in enumerate(other) if each.id != taken[n]]
        if not moved:
            continue
        note(
            "Rows without ids were matched to the examples in the order that those are listed in, "
            "not sorted by id. Ids would make the match certain",
            [path.name],
        )
        sample = moved[:: len(moved) // _MOST_COMPARED + 1]
        here = [_overlap(said[n], references[taken[n]]) for n in sample]
        there = [_overlap(said[n], references[other[n].id]) for n in sample]
        if _clearly_above(there, here):
            raise InputError(
                f"{path} has no ids, and its rows fit the examples better in {what} than in the "
                f"order expected, where row {moved[0] + 1} is {taken[moved[0]]!r}; add an id column"
            )


def _overlap(a: str, b: str) -> float:
    first, second = set(matching_words(a)), set(matching_words(b))
    return len(first & second) / max(len(first | second), 1)


def _clearly_above(these: Sequence[float], those: Sequence[float]) -> bool:
    """By half as much again and a sign test at three standard errors, or by far in every row."""
    wins = sum(a > b for a, b in zip(these, those, strict=True))
    losses = sum(a < b for a, b in zip(these, those, strict=True))
    by_far = all(a > b + 0.5 for a, b in zip(these, those, strict=True))
    surely = wins - losses > 3 * (wins + losses) ** 0.5
    return by_far or (surely and sum(these) > 1.5 * sum(those))
