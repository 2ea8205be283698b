"""The report: one HTML file that needs nothing else."""

from importlib.metadata import version

from harness.analysis.ranking import headline_first, rankings, starred
from harness.analysis.verdicts import both_ways
from harness.metrics.catalog import find_metric
from harness.report import human_tables, wording
from harness.report.answer import leads
from harness.report.answer_rows import answer_rows
from harness.report.charts import training_curves
from harness.report.checks import SHARES, unused_input_notes
from harness.report.contents import Contents
from harness.report.cost_table import cost_table, sort_fields
from harness.report.examples import browser_data
from harness.report.html import render
from harness.report.length import brevity_table
from harness.report.plain import PlainAnswer
from harness.report.provenance import provenance, seed_commands
from harness.report.score_tables import pairs_table, scores_table
from harness.report.sweep_table import sweep_tables


def answer_of(contents: Contents, marks: bool = False) -> PlainAnswer:
    failed = [each.label.partition(",")[0] for each in contents.failures]
    return PlainAnswer(contents.sliced, leads(contents.sliced, contents.studies), failed, marks)


def render_page(contents: Contents, with_text: bool = True) -> str:
    """Without text, the page has no examples, and so nothing of the data set but its labels."""
    comparison = contents.sliced
    ranked = {metric: rankings(comparison, metric) for metric in comparison.metrics}
    answer = answer_of(contents, marks=True)
    scored = [metric for metric in comparison.metrics if ranked[metric]]
    headline = [each.metric for each in answer.leads if not each.study]
    # The headline's column is the first, which is all that a phone shows without scrolling.
    first = (headline or headline_first(scored, comparison.headline))[:1]
    metrics = list(dict.fromkeys([*first, *scored]))
    return render(
        "report.html",
        comparison=comparison,
        systems=comparison.systems,
        metrics=metrics,
        chosen=next(iter(metrics), None),
        rankings=ranked,
        leaders=starred(comparison),
        marked={each.name: wording.marked(each.name, each.source) for each in comparison.systems},
        answer=answer,
        answer_rows=answer_rows(answer.leads, answer.name),
        share_meanings=SHARES,
        unused_input=list(unused_input_notes(comparison.systems, lambda s: answer.name(s.name))),
        contents=contents,
        seed_commands=seed_commands(contents.store, contents.rows),
        with_text=with_text,
        scores_table=scores_table(comparison),
        brevity_table=brevity_table(comparison),
        sweep_tables=sweep_tables(comparison),
        pairs_table=pairs_table(wording.title(comparison), comparison.comparisons),
        cost_table=(costs := cost_table(contents.costs)),
        cost_fields=sort_fields(costs),
        human_tables=human_tables,
        both_ways=both_ways,
        find_metric=find_metric,
        curves=training_curves(contents.training_logs),
        origins={name: provenance(contents.store, seeds) for name, seeds in contents.rows.items()},
        browser=browser_data(contents) if with_text else None,
        version=version("harness"),
    )
