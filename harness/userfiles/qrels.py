"""Gold passages in a qrels file: TREC's `query 0 passage grade`, or BEIR's table of three."""

import re
import unicodedata
from pathlib import Path

from harness.errors import InputError
from harness.userfiles.text import read_text

Relevant = tuple[tuple[str, int], ...]

_GRADE = re.compile(r"-?[0-9]{1,6}(?:\.0*)?")


def read_qrels(path: Path) -> dict[str, Relevant]:
    """Each query's relevant ids with their grades, the highest first. A query may have none."""
    grades: dict[str, dict[str, int]] = {}
    lines = unicodedata.normalize("NFC", read_text(path)).splitlines()
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    for place, (number, line) in enumerate(filled):
        cells = [cell.strip().strip('"') for cell in line.split("\t" if "\t" in line else None)]
        if len(cells) not in (3, 4) or not (all(cells) and _GRADE.fullmatch(cells[-1])):
            if place == 0 and len(cells) in (3, 4) and cells[-1].isalpha():
                continue
            raise InputError(
                f"{path}, line {number}: expected a query's id, a passage's id and a whole number, "
                "between tabs or spaces"
            )
        query, passage, grade = cells[0], cells[-2], int(float(cells[-1]))
        if grades.setdefault(query, {}).setdefault(passage, grade) != grade:
            raise InputError(f"{path}, line {number} gives {passage!r} a second, different grade")
    if not grades:
        raise InputError(f"{path} has no judgments")
    return {query: graded(own) for query, own in grades.items()}


def graded(grades: dict[str, int]) -> Relevant:
    relevant = (each for each in grades.items() if each[1] > 0)
    return tuple(sorted(relevant, key=lambda each: (-each[1], each[0])))
