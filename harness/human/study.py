"""A study's key: which system wrote which item. It stays in the store, away from annotators."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from harness.errors import InputError
from harness.files import read_sealed, write_sealed
from harness.human.ratings import Rating, load_ratings
from harness.metrics.rubric import Rubric
from harness.store.results import Evaluation
from harness.store.store import Store

Mode = Literal["ratings", "pairs"]

REFERENCE = "reference"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Response(_Record):
    """A text as it is shown, and all the systems that gave it from the same contexts."""

    text: str
    systems: list[str]


class Item(_Record):
    """What is judged at once: one of an example's responses or, by their places, A and B."""

    example: str
    shown: list[int]


class Study(_Record):
    """`systems` has the stage of each one's predictions, which the human reference lacks.

    `responses` are by example, and `sheets` are each annotator's items in order. `credit` says
    who made ratings that came with the data.
    """

    format: Literal[1] = 1
    id: str = Field(pattern="^[a-z]+$")
    mode: Mode
    seed: int
    evaluation: Evaluation
    examples_stage: str
    rubric: Rubric
    systems: dict[str, str | None]
    responses: dict[str, list[Response]]
    items: dict[str, Item]
    sheets: dict[str, list[str]]
    credit: str | None = None

    @property
    def ratings_name(self) -> str:
        return f"study-{self.id}"

    def bounds(self, criterion: str) -> tuple[int, int]:
        """The lowest and highest score, which for pairs is a percentage of wins."""
        scale = (0, 100) if self.mode == "pairs" else self.rubric.criteria[criterion].scale
        return min(scale), max(scale)

    def shown(self, item: str) -> list[Response]:
        found = self.items[item]
        return [self.responses[found.example][place] for place in found.shown]

    def ratings(self, store: Store) -> list[Rating]:
        return load_ratings(store, self.ratings_name, self.items)

    def save(self, store: Store) -> None:
        write_sealed(study_file(store, self.id), self.model_dump(mode="json"))


def study_file(store: Store, name: str) -> Path:
    return store.root / "studies" / f"{name}.json"


def load_studies(store: Store) -> list[Study]:
    studies = []
    for path in sorted((store.root / "studies").glob("*.json")):
        try:
            studies.append(Study.model_validate(read_sealed(path)))
        except ValueError as error:
            raise InputError(
                f"{path} is damaged or from a later version; repeat its `harness human export` "
                "into a new folder, or upgrade harness"
            ) from error
    return studies


def ratings_on_the_papers_scale(store: Store, predictions: str) -> list[Rating]:
    """All ratings of a stage's responses, by example: those imported directly, and the studies'."""
    found = load_ratings(store, predictions)
    for study in load_studies(store):
        names = {name for name, stage in study.systems.items() if stage == predictions}
        if names and study.mode == "ratings":
            found += [
                Rating(study.items[each.id].example, each.annotator, each.criterion, each.value)
                for each in study.ratings(store)
                if study.rubric.is_the_papers(each.criterion)
                and names.intersection(study.shown(each.id)[0].systems)
            ]
    return found


def header(study: Study) -> list[str]:
    responses = ["response_a", "response_b"] if study.mode == "pairs" else ["response"]
    return ["item", "document", "history", *responses, *study.rubric.criteria]
