"""From ratings of blind items to values for systems, example by example."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, permutations, product
from statistics import fmean

from harness.human.agreement import Judgements
from harness.human.ratings import Rating
from harness.human.study import Study

ByExample = dict[str, float]


@dataclass(frozen=True)
class Outcomes:
    """On one criterion. `gaps` are a system's lead over another, where both were judged."""

    values: dict[str, ByExample]
    gaps: dict[tuple[str, str], ByExample]


def judgements_of(ratings: Iterable[Rating], criterion: str) -> Judgements:
    found: dict[str, dict[str, float]] = {}
    for each in ratings:
        if each.criterion == criterion:
            found.setdefault(each.id, {})[each.annotator] = each.value
    return found


def outcomes_of(study: Study, judgements: Judgements) -> Outcomes:
    means = {item: fmean(given.values()) for item, given in judgements.items()}
    return _of_pairs(study, means) if study.mode == "pairs" else _of_ratings(study, means)


def _of_ratings(study: Study, means: dict[str, float]) -> Outcomes:
    values: dict[str, ByExample] = {system: {} for system in study.systems}
    for item, mean in means.items():
        for system in study.shown(item)[0].systems:
            values[system][study.items[item].example] = mean
    gaps = {
        (a, b): {
            name: value - values[b][name] for name, value in values[a].items() if name in values[b]
        }
        for a, b in combinations(values, 2)
    }
    return Outcomes(values, gaps)


def _of_pairs(study: Study, means: dict[str, float]) -> Outcomes:
    """A value is the percentage of wins, a tie being half of one. Equal responses tie unseen."""
    wins: dict[tuple[str, str], ByExample] = defaultdict(dict)
    for item, mean in means.items():
        example, (first, second) = study.items[item].example, study.shown(item)
        for a, b in product(first.systems, second.systems):
            wins[a, b][example], wins[b, a][example] = 100 * mean, 100 - 100 * mean
    # While sheets are partly filled, unseen ties count only as far as the annotators have come.
    judged = {study.items[item].example for item in means}
    reached = False
    for example, responses in study.responses.items():
        if reached := example in judged or (
            len(responses) == 1 and (reached or len(means) == len(study.items))
        ):
            for a, b in (pair for each in responses for pair in permutations(each.systems, 2)):
                wins[a, b][example] = 50
    against: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in study.systems}
    for (system, _), found in wins.items():
        for example, value in found.items():
            against[system][example].append(value)
    return Outcomes(
        {
            system: {name: fmean(each) for name, each in own.items()}
            for system, own in against.items()
        },
        {
            pair: {name: 2 * value - 100 for name, value in wins[pair].items()}
            for pair in combinations(study.systems, 2)
        },
    )
