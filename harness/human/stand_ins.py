"""Which score stands in for people on each of a study's criteria, and scores made elsewhere."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from harness.errors import InputError
from harness.files import read_json, write_json
from harness.human.study import Study
from harness.store.store import Store

# By system and example.
Scores = dict[str, dict[str, float]]


class StandIns(BaseModel):
    """`chosen` is by criterion, and names a metric or one of the `imported` scores."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    chosen: dict[str, str] = {}
    imported: dict[str, Scores] = {}

    @classmethod
    def load(cls, store: Store, study: Study) -> Self:
        path = stand_ins_file(store, study)
        try:
            return cls.model_validate(read_json(path)) if path.exists() else cls()
        except ValueError as error:
            raise InputError(f"{path} is damaged; delete it and repeat `human correct`") from error

    def add_to(self, store: Store, study: Study, update: bool = True) -> None:
        """Where the store has a choice or a score of that name, `update` replaces it."""
        if not (self.chosen or self.imported):
            return
        with store.locked(f"ratings-{study.ratings_name}"):
            old = self.load(store, study)
            first, last = (old, self) if update else (self, old)
            both = {
                "chosen": first.chosen | last.chosen,
                "imported": first.imported | last.imported,
            }
            write_json(stand_ins_file(store, study), both)


def stand_ins_file(store: Store, study: Study) -> Path:
    return store.root / "ratings" / f"{study.ratings_name}.stand-ins.json"
