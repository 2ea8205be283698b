"""Ratings that come with a data set, stored as a study so that reports treat them like any."""

import random
from collections.abc import Sequence

from pydantic import ValidationError

from harness.errors import InputError, explain
from harness.files import hash_value
from harness.human import design
from harness.human.ratings import Rating, add_ratings
from harness.human.stand_ins import StandIns
from harness.human.study import Item, Response, Study, study_file
from harness.metrics.rubric import Rubric
from harness.runs.recorded import is_the_reference
from harness.split import Split
from harness.store.results import Result
from harness.store.store import Store
from harness.suites.suite import RatedResponses


def add_study(store: Store, rated: RatedResponses, results: Sequence[Result], split: Split) -> None:
    """`results` are those of the rated systems, on `split`, which may be part of the data."""
    # The references get no stage, which keeps their perfect overlap out of the correlations.
    systems = {r.info.label: None if is_the_reference(r.info) else r.output for r in results}
    places = {name: place for place, name in enumerate(systems)}
    ids = {each.id for each in split.examples}
    kept = [each for each in rated.ratings if each.example in ids and each.system in systems]
    items = {
        f"{places[each.system]}/{each.example}": Item(
            example=each.example, shown=[places[each.system]]
        )
        for each in kept
    }
    ratings = [
        Rating(f"{places[each.system]}/{each.example}", each.annotator, each.criterion, each.value)
        for each in kept
    ]
    if not ratings:
        return
    sheets: dict[str, dict[str, None]] = {}
    for rating in sorted(ratings, key=lambda each: each.annotator):
        sheets.setdefault(rating.annotator, {})[rating.id] = None
    evaluation = results[0].evaluation
    shape = [evaluation.suite, evaluation.variant, evaluation.fingerprint, systems, ratings]
    study = Study(
        id=design.code(random.Random(hash_value(shape))),
        mode="ratings",
        seed=0,
        evaluation=evaluation,
        examples_stage=results[0].stages["examples"],
        rubric=_rubric(rated),
        systems=systems,
        responses={
            name: [Response(text=rated.responses[s][name], systems=[s]) for s in systems]
            for name in sorted(ids)
        },
        items=items,
        sheets={name: list(own) for name, own in sheets.items()},
        credit=rated.credit,
    )
    if not study_file(store, study.id).exists():
        add_ratings(store, study.ratings_name, ratings)
        study.save(store)
        StandIns(imported=dict(rated.scores)).add_to(store, study)


def _rubric(rated: RatedResponses) -> Rubric:
    criteria = {name: {"question": q, "scale": s} for name, (q, s) in rated.criteria.items()}
    try:
        return Rubric.model_validate({"criteria": criteria})
    except ValidationError as error:
        raise InputError(f"the data's ratings cannot be used: {explain(error)}") from error
