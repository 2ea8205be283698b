"""Small made-up inputs that several test files need."""

import json
import textwrap
from pathlib import Path

import numpy as np

from harness.metrics.catalog import find_metric
from harness.metrics.outputs import Outputs
from harness.records import Context, Example
from harness.text import normalize


def measure(metric, predictions, references, documents=None, **more):
    """A metric's value. Each reference is a text or a list of texts."""
    examples = [
        Example(
            Context(str(number), (), "", documents and documents[number]),
            tuple(map(normalize, [texts] if isinstance(texts, str) else texts)),
            str(number),
        )
        for number, texts in enumerate(references)
    ]
    outputs, definition = Outputs(examples, predictions, **more), find_metric(metric)
    sums = [np.array(list(each.rows(outputs)), float).sum(0) for each in definition.statistics]
    return float(definition.formula(*sums))


def write_rows(name, rows):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_code(name, source):
    Path(name).write_text(textwrap.dedent(source))


def values(system):
    return {name: score.value for name, score in system.scores.items()}


def stage_folders(store="runs", kind="*"):
    return sorted(Path(store, "stages").glob(f"{kind}-*"))


def to_run(comparison):
    return {system.name: system.to_run for system in comparison.plan}
