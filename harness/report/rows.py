"""The rows of a comparison: results gathered by system, each row under a name of its own."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from harness.runs.results import Entrant, Result
from harness.specs import shortest_name, unique

Rows = dict[str, list[Result]]


def named_rows(results: Sequence[Result]) -> Rows:
    """A row has one result a seed. Rows that share a label also say how they differ."""
    by_row: Rows = {}
    for result in results:
        by_row.setdefault(result.entrant.row, []).append(result)
    rows = [sorted(seeds, key=lambda each: each.entrant.seed or 0) for seeds in by_row.values()]
    entrants = [seeds[0].entrant for seeds in rows]
    return dict(zip(unique(_name(each, entrants) for each in entrants), rows, strict=True))


def _name(entrant: Entrant, everyone: Sequence[Entrant]) -> str:
    namesakes = [each for each in everyone if each.label == entrant.label]
    files = [PurePosixPath(each.origin) for each in namesakes if each.origin]
    having = Counter(trait for each in namesakes for trait in _traits(each, files))
    own = [trait for trait in _traits(entrant, files) if having[trait] < len(namesakes)]
    return f"{entrant.label} ({', '.join(own)})" if own else entrant.label


def _traits(entrant: Entrant, files: Sequence[PurePosixPath]) -> list[str]:
    system = entrant.system
    if entrant.origin:
        system = shortest_name(PurePosixPath(entrant.origin), files)
    overrides = (f"{key}={value}" for key, value in entrant.overrides.items())
    return list(dict.fromkeys(filter(None, [system, entrant.preset, *overrides])))
