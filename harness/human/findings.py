"""`harness human import`: store the ratings of filled sheets, and say what a study has found."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from harness.analysis.comparison import Score
from harness.analysis.estimate import Gap
from harness.analysis.seeds import SeedValue, paired_seed_variance
from harness.analysis.verdicts import Difference, judge
from harness.human.agreement import AnnotatorAgreement, Judgements, krippendorff_alpha, standing
from harness.human.correction import Correction, corrections
from harness.human.correlation import Correlation, RatedScores, correlations
from harness.human.outcomes import Outcomes, judgements_of, outcomes_of
from harness.human.ratings import Rating, mean_estimate
from harness.human.study import Mode, Study
from harness.split import Split
from harness.store.results import Result
from harness.store.store import Store, trainings_behind


@dataclass(frozen=True)
class RatedSystem:
    """`examples` counts its responses that have a rating."""

    name: str
    examples: int
    scores: dict[str, Score]


@dataclass(frozen=True)
class Agreement:
    """`items` are those with at least two ratings."""

    alpha: float | None
    level: str
    items: int


@dataclass(frozen=True)
class Annotator:
    """`ratings` of the `expected` cells are filled.

    `filled`, a percentage of their items, and `agreement` are by criterion.
    """

    name: str
    ratings: int
    expected: int
    agreement: dict[str, AnnotatorAgreement]
    filled: dict[str, float]


@dataclass(frozen=True)
class Findings:
    """Scores are mean ratings or, in the mode `pairs`, percentages of wins.

    `scales` has each criterion's lowest and highest score.
    """

    suite: str | None
    split: str | None
    study: str
    mode: Mode
    criteria: list[str]
    conversations: int
    systems: list[RatedSystem]
    comparisons: list[Difference]
    agreement: dict[str, Agreement]
    annotators: list[Annotator]
    correlations: list[Correlation]
    corrections: list[Correction]
    notes: list[str]
    scales: dict[str, tuple[int, int]]

    def scale(self, criterion: str) -> str:
        return "% wins" if self.mode == "pairs" else "{} to {}".format(*self.scales[criterion])

    def label(self, criterion: str) -> str:
        """What tells its scores from those of another study."""
        return f"study {self.study}, {self.scale(criterion)}"

    def __getitem__(self, name: str) -> RatedSystem:
        return {system.name: system for system in self.systems}[name]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def findings_of(
    store: Store,
    study: Study,
    ratings: Sequence[Rating],
    split: Split,
    unsaved: Sequence[Result] = (),
) -> Findings:
    conversations = {each.id: each.conversation for each in split.examples}
    judged = {name: judgements_of(ratings, name) for name in study.rubric.criteria}
    outcomes = {name: outcomes_of(study, each) for name, each in judged.items()}
    annotators = [_annotator(name, own, judged) for name, own in _workloads(study, ratings).items()]
    done, expected = len(ratings), sum(map(len, study.sheets.values())) * len(judged)
    notes = [study.credit] if study.credit else []
    if done < expected and not study.credit:
        notes.append(f"Partly filled: {done:,} of the {expected:,} ratings are in.")
    trainings = {
        name: trainings_behind(store, stage) for name, stage in study.systems.items() if stage
    }
    comparisons = [
        difference
        for criterion, found in outcomes.items()
        for difference in _differences(criterion, found, trainings, conversations)
    ]
    stored = RatedScores(store, study, split, unsaved)
    return Findings(
        suite=study.evaluation.suite,
        split=study.evaluation.split,
        study=study.id,
        mode=study.mode,
        criteria=list(judged),
        conversations=len({conversations[study.items[each.id].example] for each in ratings}),
        systems=[_system(study, name, outcomes, conversations) for name in study.systems],
        comparisons=comparisons,
        agreement={name: _agreement(study, name, each) for name, each in judged.items()},
        annotators=annotators,
        correlations=list(correlations(study, stored, outcomes)),
        corrections=list(corrections(store, study, stored, judged, outcomes)),
        notes=notes + _about_single_runs(comparisons),
        scales={name: study.bounds(name) for name in judged},
    )


def _differences(
    criterion: str,
    found: Outcomes,
    trainings: Mapping[str, frozenset[str]],
    conversations: Mapping[str, str],
) -> list[Difference]:
    """A study rates one run of each system."""
    runs = {
        name: [SeedValue(fmean(values.values()), trainings[name])] if trainings.get(name) else []
        for name, values in found.values.items()
        if values
    }
    family = {}
    for (a, b), leads in found.gaps.items():
        if not leads:
            continue
        lead = mean_estimate(leads, conversations)
        if lead.jackknife:
            gap = Gap.of(lead.value, lead.jackknife, paired_seed_variance(runs[a], runs[b]))
        else:
            gap = Gap(lead.value, None, obstacle=lead.obstacle)
        family[a, b, criterion] = gap
    return judge(family)


def _about_single_runs(comparisons: Sequence[Difference]) -> list[str]:
    if not any(gap.one_run for gap in comparisons):
        return []
    return [
        "One run of each model was rated, so the ratings speak of this run's outputs, and give no "
        "verdict on the designs."
    ]


def _system(
    study: Study, name: str, outcomes: Mapping[str, Outcomes], conversations: Mapping[str, str]
) -> RatedSystem:
    scores = {}
    for criterion, found in outcomes.items():
        if values := found.values[name]:
            estimate = mean_estimate(values, conversations)
            signature = study.rubric.signature(criterion)
            if study.mode == "pairs":
                signature = f"{criterion}|human|wins|study:{study.id}|v1"
            interval = estimate.interval(*map(float, study.bounds(criterion)))
            scores[criterion] = Score(estimate.value, *interval, signature, note=estimate.note)
    rated = {example for found in outcomes.values() for example in found.values[name]}
    return RatedSystem(name, len(rated), scores)


def _agreement(study: Study, criterion: str, judged: Judgements) -> Agreement:
    level = "ordinal" if study.mode == "pairs" else study.rubric.criteria[criterion].level
    units = [given.values() for given in judged.values() if len(given) > 1]
    return Agreement(krippendorff_alpha(units, level), level, len(units))


def _workloads(study: Study, ratings: Sequence[Rating]) -> Mapping[str, Collection[str]]:
    """Someone who goes by their own name has no sheet, so their items are those they rated."""
    rated: dict[str, set[str]] = {}
    for each in ratings:
        rated.setdefault(each.annotator, set()).add(each.id)
    if rated.keys() <= study.sheets.keys():
        return study.sheets
    return {name: study.sheets.get(name, rated[name]) for name in sorted(rated)}


def _annotator(name: str, items: Collection[str], judged: Mapping[str, Judgements]) -> Annotator:
    own = {
        criterion: {item: given for item, given in each.items() if name in given}
        for criterion, each in judged.items()
    }
    standings = {criterion: standing(name, each) for criterion, each in own.items()}
    filled = {criterion: 100 * len(each) / len(items) for criterion, each in own.items()}
    return Annotator(name, sum(map(len, own.values())), len(items) * len(own), standings, filled)
