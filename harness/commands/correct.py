"""`harness human correct`: choose the score that stands in for people on a criterion."""

from os import PathLike
from pathlib import Path

from harness.errors import InputError, unknown_name
from harness.human.correlation import RatedScores
from harness.human.findings import Findings, findings_of
from harness.human.stand_ins import StandIns
from harness.human.study import Study, load_studies
from harness.split import Split
from harness.store.store import Store
from harness.userfiles.scores import read_scores


def correct_with(
    judge: str,
    *,
    criterion: str | None = None,
    scores: str | PathLike[str] | None = None,
    store: str | PathLike[str] = "runs",
    study: str | None = None,
) -> Findings:
    """`judge` is a stored metric, or a column of the file `scores`. Reports keep to the choice."""
    opened = Store.existing(Path(store))
    chosen = _study(opened, study)
    criterion = _criterion(chosen, criterion)
    split = Split.load("", opened.stage(chosen.examples_stage).folder)
    stored, imported = RatedScores(opened, chosen, split), {}
    if scores:
        judge = judge.strip().lower()
        if judge in stored.metrics:
            raise InputError(f"{judge} is also a stored metric; give the column another name")
        imported[judge] = read_scores(Path(scores), judge, chosen.systems, stored.places)
    elif judge not in (known := [*stored.metrics, *StandIns.load(opened, chosen).imported]):
        raise unknown_name("score of the rated outputs", judge, known)
    elif judge in stored.metrics and not stored.of(judge):
        raise InputError(f"the rated outputs have no {judge} of one signature; score them again")
    StandIns(chosen={criterion: judge}, imported=imported).add_to(opened, chosen)
    return findings_of(opened, chosen, chosen.ratings(opened), split)


def _study(store: Store, name: str | None) -> Study:
    rated = {each.id: each for each in load_studies(store) if each.ratings(store)}
    if not rated:
        raise InputError(f"{store.root} has no ratings; see `harness human import`")
    if name is None and len(rated) > 1:
        raise InputError(f"name one of the studies with --study: {', '.join(rated)}")
    if name is not None and name not in rated:
        raise unknown_name("study", name, rated)
    return rated[name or next(iter(rated))]


def _criterion(study: Study, name: str | None) -> str:
    known = study.rubric.criteria
    if name is None and len(known) > 1:
        raise InputError(f"name one of the criteria with --criterion: {', '.join(known)}")
    if name is not None and name.lower() not in known:
        raise unknown_name("criterion", name, known)
    return (name or next(iter(known))).lower()
