"""The report: one HTML file that needs nothing else."""

from importlib.metadata import version

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.files import read_json_lines
from harness.metrics.catalog import find_metric
from harness.report import wording
from harness.report.charts import Axis, training_curves
from harness.report.examples import side_by_side
from harness.report.provenance import provenance
from harness.report.ranking import rankings
from harness.report.rows import Rows
from harness.report.scores import Comparison
from harness.runs.store import Store
from harness.suites.split import Split


def render_page(store: Store, rows: Rows, split: Split, comparison: Comparison) -> str:
    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, Axis=Axis, find_metric=find_metric)
    logs = {}
    for name, seeds in rows.items():
        for result in (each for each in seeds if "training" in each.stages):
            title = wording.marked(name, result.entrant.source)
            title += f", seed {result.entrant.seed}" * (len(seeds) > 1)
            logs[title] = read_json_lines(
                store.stage(result.stages["training"]).folder / "log.jsonl"
            )
    examples = side_by_side(store, rows, split)
    return environment.get_template("report.html").render(
        comparison=comparison,
        systems=comparison.systems,
        rankings={metric: rankings(comparison, metric) for metric in comparison.metrics},
        curves=training_curves(logs),
        origins={name: provenance(store, seeds) for name, seeds in rows.items()},
        examples_shown=examples["shown"],
        # With no `<`, no text can close the script element that holds it.
        examples=Markup(orjson.dumps(examples).decode().replace("<", "\\u003c")),
        version=version("harness"),
    )
