"""A study's findings as tables."""

from dataclasses import asdict, replace

from harness.human.findings import Findings
from harness.report import wording
from harness.report.captions import about_ratings
from harness.report.correction_tables import correction_tables
from harness.report.display import best_and_ties
from harness.report.score_tables import pairs_table, score_cell, score_records
from harness.report.tables import Mark, Number, Table

_MOST_PAIRS_LISTED = 20


def _measure(findings: Findings) -> str:
    if findings.mode == "pairs":
        return "percentage of wins, a tie being half"
    scales = {name: findings.scale(name) for name in findings.criteria}
    if len(set(scales.values())) == 1:
        return f"mean rating on a scale of {scales.popitem()[1]}"
    return f"mean rating ({', '.join(f'{name} {scale}' for name, scale in scales.items())})"


def _percentage(filled: float) -> str:
    """100% only if nothing is missing, and 0% only if everything is."""
    return f"{min(max(filled, 1), 99) if 0 < filled < 100 else filled:.0f}%"


def method(findings: Findings) -> str:
    people = wording.counted(sum(each.ratings > 0 for each in findings.annotators), "annotators")
    talks = wording.counted(findings.conversations, "conversations")
    text = f"Study {findings.study}: {_measure(findings)}, from {people} on {talks}."
    if findings.conversations > 1:
        text += " In brackets: the 95% interval, over conversations."
    return text


def means_table(findings: Findings) -> Table:
    criteria, alphas = findings.criteria, findings.agreement
    marks = {criterion: _marks(findings, criterion) for criterion in criteria}
    rows = [
        [each.name, f"{each.examples:,}"]
        + [score_cell(each.scores.get(c), marks[c].get(each.name)) for c in criteria]
        for each in findings.systems
    ]
    agreement = (Number(wording.number(alphas[criterion].alpha)) for criterion in criteria)
    rows.append(["Krippendorff's alpha", "", *agreement])
    records = [
        {"study": findings.study, "system": each.name, "examples": each.examples}
        | record
        | {"alpha": alphas[record["metric"]].alpha}
        for each in findings.systems
        for record in score_records(each.scores)
    ]
    caption = " ".join([method(findings), *findings.notes])
    return Table(
        caption,
        ["system", "responses", *criteria],
        rows,
        records,
        label=f"human-{findings.study}",
        fine_print=about_ratings(each.name for each in findings.systems)
        if any(marks.values())
        else "",
        rules=[len(findings.systems)],
        record_rows=[row for row, each in enumerate(findings.systems) for _ in each.scores],
    )


def _marks(findings: Findings, criterion: str) -> dict[str, Mark]:
    """None where a judge corrects the means, since the verdict is then the corrected ones'."""
    if any(each.criterion == criterion and each.systems for each in findings.corrections):
        return {}
    means = {e.name: e.scores[criterion].value for e in findings.systems if criterion in e.scores}
    return best_and_ties(means, (gap for gap in findings.comparisons if gap.metric == criterion))


def tests_table(findings: Findings) -> Table:
    table = pairs_table(f"Human ratings, study {findings.study}", findings.comparisons)
    return replace(table, label=f"human-pairs-{findings.study}")


def annotators_table(findings: Findings) -> Table:
    standings = [(each, *pair) for each in findings.annotators for pair in each.agreement.items()]
    return Table(
        "Each annotator against the rest: the share of equal ratings, Spearman's correlation with "
        "the others' mean, and the offset from it.",
        ["annotator", "criterion", "filled", "shared items", "equal", "correlation", "offset"],
        [
            [
                each.name,
                criterion,
                _percentage(each.filled[criterion]),
                f"{found.shared:,}",
                wording.number(found.exact, "{:.0f}%"),
                wording.number(found.correlation),
                wording.number(found.offset, "{:+z.2f}"),
            ]
            for each, criterion, found in standings
        ],
        [
            {"study": findings.study, "annotator": each.name, "criterion": criterion}
            | asdict(found)
            | {"filled": each.filled[criterion]}
            for each, criterion, found in standings
        ],
        names=2,
        label=f"annotators-{findings.study}",
    )


def correlations_table(findings: Findings) -> Table:
    found = {(each.metric, each.criterion): each for each in findings.correlations}
    metrics = dict.fromkeys(each.metric for each in findings.correlations)
    by_system = any(each.by_system is not None for each in findings.correlations)
    caption = "Spearman's correlation of each metric with the ratings, over responses"
    if by_system:
        caption += ", and in parentheses over systems, which says little where they are few"
    return Table(
        f"{caption}.",
        ["metric", *findings.criteria],
        [
            [metric]
            + [
                wording.number(each.by_response)
                + (f" ({wording.number(each.by_system)})" if by_system else "")
                for each in (found[metric, criterion] for criterion in findings.criteria)
            ]
            for metric in metrics
        ],
        [{"study": findings.study} | asdict(each) for each in findings.correlations],
        label=f"correlations-{findings.study}",
        record_rows=[list(metrics).index(each.metric) for each in findings.correlations],
    )


def _significant_table(findings: Findings) -> Table:
    clear = [gap for gap in findings.comparisons if gap.significant or gap.differs_in_this_run]
    title = f"The {len(clear)} of {len(findings.comparisons)} paired tests that are significant"
    if any(gap.one_run for gap in findings.comparisons):
        title += ", or that tell this run's outputs apart"
    return pairs_table(title, clear)


def terminal_tables(findings: Findings) -> list[Table]:
    """Where the pairs are many, only the significant ones are listed."""
    tests = _significant_table if len(findings.comparisons) > _MOST_PAIRS_LISTED else tests_table
    makers = means_table, tests, annotators_table, correlations_table
    tables = [t for make in makers if (t := make(findings)).rows or make is _significant_table]
    return tables + correction_tables(findings.corrections)
