"""MTRAG's file of evaluations: tasks, their documents, and systems' responses with ratings."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.errors import InputError
from harness.userfiles.mtrag import objects
from harness.userfiles.row import Row

# RAGAS's faithfulness, and a judge that sees the reference.
_JUDGES = ("rl_f", "rb_llm")


def tasks_of(file: Row) -> list[Row]:
    """Each with the text of its contexts, which the file lists once, as `documents`."""
    documents = {each.name("document_id"): each.cells for each in objects(file, "documents")}

    def filled(context: Row) -> dict[str, Any]:
        if "text" in context.cells:
            return context.cells
        if (name := context.name("document_id")) not in documents:
            raise InputError(f"{context.place}: {name!r} is not among the documents")
        return documents[name]

    return [
        replace(task, cells=task.cells | {"contexts": list(map(filled, objects(task, "contexts")))})
        for task in objects(file, "tasks")
    ]


def criteria_of(file: Row) -> dict[str, tuple[str, dict[int, str]]]:
    """What people rated on a scale: the question, and the meaning of each value."""
    return {
        metric.name("name").lower(): (
            metric.optional("description") or "",
            {
                _whole_number(each, "numeric_value"): each.optional("display_value") or ""
                for each in objects(metric, "values")
            },
        )
        for metric in objects(file, "metrics")
        if metric.optional("author") == "human" and "values" in metric.cells
    }


def evaluations_of(file: Row) -> dict[tuple[str, str], Row]:
    """By system and task."""
    found: dict[tuple[str, str], Row] = {}
    for row in objects(file, "evaluations"):
        if (first := found.setdefault((row.name("model_id"), row.name("task_id")), row)) is not row:
            raise InputError(f"{row.place} has the model and the task of {first.place}")
    return found


def ratings_of(evaluation: Row, criterion: str, scale: dict[int, str]) -> dict[str, int]:
    """By annotator."""
    annotations = evaluation.cells.get("annotations", {})
    given = annotations.get(criterion, {}) if isinstance(annotations, dict) else None
    place = f"{evaluation.place}, {criterion}"
    if not (isinstance(given, dict) and all(isinstance(each, dict) for each in given.values())):
        raise InputError(f"{place}: expected an object with a value for each annotator")
    values = {name: _whole_number(Row(place, each), "value") for name, each in given.items()}
    for value in set(values.values()) - scale.keys():
        raise InputError(f"{place}: {value} is not on the scale {', '.join(map(str, scale))}")
    return values


def scores_of(rows: dict[tuple[str, str], Row]) -> dict[str, dict[str, dict[str, float]]]:
    """The verdicts of the benchmark's own judges, by name, system and task."""
    found: dict[str, dict[str, dict[str, float]]] = {}
    for (system, task), row in rows.items():
        for name in _JUDGES:
            with suppress(KeyError, TypeError, ValueError):  # a file need not have them
                value = float(row.cells["annotations"][name]["composite"]["value"])
                if math.isfinite(value):
                    found.setdefault(name, {}).setdefault(system, {})[task] = value
    return found


def _whole_number(row: Row, field: str) -> int:
    try:
        return int(row.text(field).removesuffix(".0"))
    except ValueError:
        raise InputError(f"{row.place}: the {field} must be a whole number") from None
