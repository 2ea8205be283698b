"""The MTRAG suites: the shared task's test set, and the responses that people rated."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import InputError, name_some
from harness.files import hash_bytes
from harness.split import Split
from harness.suites.archives import Archive, read_members
from harness.suites.suite import Dataset, PublishedRating, RatedResponses, Suite
from harness.userfiles import mtrag, mtrag_ratings
from harness.userfiles.row import Row
from harness.userfiles.tables import json_rows
from harness.userfiles.text import read_text

_SITE = (
    "https://raw.githubusercontent.com/IBM/mt-rag-benchmark/"
    "cc5b1d481b391181b89f7ced860308482e785463/"
)
TASKS_PATH = "mtragun-human/generation_tasks/reference.jsonl"
TASKS = Archive(
    name="mtrag-un-reference.jsonl",
    url=_SITE + TASKS_PATH,
    sha256="68053f709c928570718fd2c88455eccf974746f5bfa2206d7fd39b969acb21d4",
    size=3_836_136,
)
RATED_PATH = "mtrag-human/evaluations/reference_subset_with_human_evaluations.json"
RATED = Archive(
    name="mtrag-rated.json",
    url=_SITE + RATED_PATH,
    sha256="ba8518617eca8dd31cadfcbbec1e3b38464e3c6cea33d902865e4acd05e8673e",
    size=2_190_566,
)
_CREDIT = (
    "These ratings come with the data. They were made by the annotators of MTRAG (Katsis et al., "
    "2025; IBM, Apache-2.0)."
)


def load_tasks(data: Path | None) -> Dataset:
    rows, official = _read(data, TASKS, TASKS_PATH)
    if "evaluations" in rows[0].cells:
        raise InputError(f"{data} is a file of rated responses; its suite is mtrag_rated")
    split = mtrag.split_of(rows)
    note = (
        "These are the 507 released tasks of MTRAG-UN. Its paper has 666, so the scores there do "
        "not compare."
    )
    dataset = Dataset({"test": lambda: split}, notes=(note,))
    return dataset if official else _as_other_data(dataset, split)


def load_rated(data: Path | None) -> Dataset:
    (file, *more), official = _read(data, RATED, RATED_PATH)
    if more or "evaluations" not in file.cells:
        raise InputError(
            f"{data} is not one object with tasks and evaluations; tasks alone are for mtrag_un"
        )
    file = replace(file, place=file.place.rpartition(", ")[0])
    split = mtrag.split_of(mtrag_ratings.tasks_of(file))
    credit = _CREDIT if official else "These ratings come with the data."
    dataset = Dataset({"test": lambda: split}, rated=_rated_responses(file, split, credit))
    return dataset if official else _as_other_data(dataset, split)


def _rated_responses(file: Row, split: Split, credit: str) -> RatedResponses:
    criteria, evaluations = mtrag_ratings.criteria_of(file), mtrag_ratings.evaluations_of(file)
    responses: dict[str, dict[str, str]] = {}
    for (system, task), row in evaluations.items():
        responses.setdefault(system, {})[task] = row.text("model_response")
    for system, said in responses.items():
        if lone := sorted(said.keys() ^ {each.id for each in split.examples}):
            raise InputError(
                f"{file.place}: {name_some(lone)} must be both a task and answered by {system}"
            )
    ratings = [
        PublishedRating(system, task, annotator, criterion, value)
        for (system, task), row in evaluations.items()
        for criterion, (_, scale) in criteria.items()
        for annotator, value in mtrag_ratings.ratings_of(row, criterion, scale).items()
    ]
    return RatedResponses(
        responses, criteria, ratings, credit, mtrag_ratings.scores_of(evaluations)
    )


def _read(data: Path | None, pinned: Archive, inner: str) -> tuple[Sequence[Row], bool]:
    """The file's objects, and whether it is the pinned one."""
    path = data or pinned.fetch()
    if path.is_dir() or path.suffix.lower() == ".zip":
        path, text = _member(path, pinned, inner)
    else:
        text = read_text(path)
    if not (rows := json_rows(path, text, "input")):
        raise InputError(f"{path} has no tasks")
    # Git on Windows changes the line ends of a checkout.
    return rows, hash_bytes(text.replace("\r\n", "\n").encode()) == pinned.sha256


def _member(source: Path, pinned: Archive, inner: str) -> tuple[Path, str]:
    """By its path in the repository, which has other files of that name, or else by its name."""
    for name in (inner, Path(inner).name, pinned.name):
        found = list(read_members(source, re.compile(rf"(?:^|/){re.escape(name)}$")))
        if len(found) > 1:
            names = name_some([match.string for match, _ in found])
            raise InputError(f"{source} holds {names}; pass one file with --data")
        for match, content in found:
            if source.is_dir():
                return Path(match.string), read_text(Path(match.string))
            try:
                return source / match.string, content.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise InputError(f"{source / match.string} is not UTF-8; unpack it") from error
    raise InputError(f"{source} has no {inner}; pass the file itself with --data")


def _as_other_data(dataset: Dataset, split: Split) -> Dataset:
    note = (
        f"This is another data set ({split.fingerprint}), not the official MTRAG file: its scores "
        "compare with no published ones."
    )
    return replace(dataset, notes=(note,), variant=split.fingerprint)


MTRAG_UN = Suite(
    description="MTRAG-UN: questions to an assistant with given passages, some unanswerable",
    load=load_tasks,
    metrics=("faithfulness", "answerability", "relevance", "refusal", "rouge-l", "avg-len"),
    floors=("echo", "paste", "decline"),
    slices=("answerability", "domain", "multi-turn"),
    # A floor reaches the top of faithfulness, and another that of answerability.
    headline="rouge-l",
)

MTRAG_RATED = replace(
    MTRAG_UN,
    description="MTRAG's rated tasks, with three systems' responses and people's ratings of them",
    load=load_rated,
)
