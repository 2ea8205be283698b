"""The report: one HTML file that needs nothing else."""

from importlib.metadata import version
from typing import Any

from harness.analysis.ranking import headline_first, rankings, starred
from harness.analysis.verdicts import both_ways
from harness.files import read_json_lines
from harness.metrics.catalog import find_metric
from harness.report import human_tables, wording
from harness.report.answer import leads
from harness.report.charts import training_curves
from harness.report.contents import Contents
from harness.report.cost_table import cost_table, sort_fields
from harness.report.examples import browser_data
from harness.report.html import render
from harness.report.provenance import provenance, seed_commands
from harness.report.score_tables import pairs_table, scores_table


def render_page(contents: Contents, with_text: bool = True) -> str:
    """Without text, the page has no examples, and so nothing of the data set but its labels."""
    comparison = contents.sliced
    ranked = {metric: rankings(comparison, metric) for metric in comparison.metrics}
    metrics = [metric for metric in comparison.metrics if ranked[metric]]
    return render(
        "report.html",
        comparison=comparison,
        systems=comparison.systems,
        metrics=metrics,
        chosen=next(iter(headline_first(metrics, comparison.headline)), None),
        rankings=ranked,
        leaders=starred(comparison),
        marked={each.name: wording.marked(each.name, each.source) for each in comparison.systems},
        leads=leads(comparison, contents.studies),
        contents=contents,
        seed_commands=seed_commands(contents.store, contents.rows),
        with_text=with_text,
        scores_table=scores_table(comparison),
        pairs_table=pairs_table(wording.title(comparison), comparison.comparisons),
        cost_table=(costs := cost_table(contents.costs)),
        cost_fields=sort_fields(costs),
        human_tables=human_tables,
        both_ways=both_ways,
        find_metric=find_metric,
        curves=training_curves(_logs(contents)),
        origins={name: provenance(contents.store, seeds) for name, seeds in contents.rows.items()},
        browser=browser_data(contents) if with_text else None,
        version=version("harness"),
    )


def _logs(contents: Contents) -> dict[str, list[Any]]:
    """A training that several systems share is charted once."""
    titles: dict[str, str] = {}
    for name, seeds in contents.rows.items():
        for result in seeds:
            for role, stage in result.trainings.items():
                title = wording.marked(name, result.info.source) + (f"'s {role}" if role else "")
                title += f", seed {result.info.seed}" if len(seeds) > 1 else ""
                if not role or stage not in titles:
                    titles[stage] = title
    logs = {title: contents.store.stage(s).folder / "log.jsonl" for s, title in titles.items()}
    return {title: read_json_lines(path) for title, path in logs.items() if path.exists()}
