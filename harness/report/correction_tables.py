"""A judge's agreement with people, and the means that their ratings correct, as tables."""

from collections.abc import Sequence
from dataclasses import asdict

from harness.analysis.comparison import Score
from harness.analysis.correction import FEWEST_RATED_CONVERSATIONS
from harness.human.correction import CorrectedSystem, Correction
from harness.report import wording
from harness.report.captions import about_ratings
from harness.report.display import best_and_ties
from harness.report.score_tables import pairs_table, score_cell
from harness.report.tables import Table


def correction_tables(corrections: Sequence[Correction]) -> list[Table]:
    tables = [_agreement_table(corrections)]
    for each in corrections:
        title = f"People's {each.criterion}, corrected with {each.judge}"
        tables += [_means_table(each), pairs_table(title, each.comparisons)]
    return [each for each in tables if each.rows]


def _agreement_table(corrections: Sequence[Correction]) -> Table:
    caption = (
        "Each judge against people, by Spearman's correlation over responses: with their mean "
        "rating, and then, like for like, the judge and one person each against the other raters."
    )
    if not all(each.systems for each in corrections):
        caption += (
            " Means are corrected only where some responses have no rating, and at least "
            f"{FEWEST_RATED_CONVERSATIONS} conversations have one."
        )
    return Table(
        caption,
        ["criterion", "judge", "responses", "with people", "judge with rest", "person with rest"],
        [
            [each.criterion, each.judge, f"{responses:,}", *map(wording.number, correlations)]
            for each in corrections
            for responses, *correlations in [asdict(each.agreement).values()]
        ],
        [{"criterion": e.criterion, "metric": e.judge} | asdict(e.agreement) for e in corrections],
        names=2,
        label="judge-agreement",
    )


def _means_table(found: Correction) -> Table:
    means = {each.name: each.corrected.value for each in found.systems}
    marks = best_and_ties(means, found.comparisons)
    return Table(
        f"People's mean {found.criterion} over all the examples, with the 95% interval: from their "
        f"ratings alone, and corrected with {found.judge} on every response (prediction-powered "
        "inference). The judge's own mean is on its own scale, and may be biased.",
        ["system", "judge's mean", "ratings alone", "corrected", "narrower by"],
        [
            [
                each.name,
                wording.number(each.judged),
                score_cell(each.alone),
                score_cell(each.corrected, marks.get(each.name)),
                wording.number(_narrowing(each), "{:z.0%}"),
            ]
            for each in found.systems
        ],
        [
            {"criterion": found.criterion, "metric": found.judge, "system": each.name}
            | {name: getattr(each.corrected, name) for name in ("value", "low", "high")}
            | {f"alone_{name}": getattr(each.alone, name) for name in ("value", "low", "high")}
            | {"judged": each.judged}
            for each in found.systems
        ],
        label=f"corrected-{found.criterion}",
        fine_print=about_ratings(means) if marks else "",
    )


def _narrowing(system: CorrectedSystem) -> float | None:
    alone, corrected = _width(system.alone), _width(system.corrected)
    return 1 - corrected / alone if alone and corrected else None


def _width(score: Score) -> float | None:
    return None if score.low is None or score.high is None else score.high - score.low
