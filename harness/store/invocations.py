"""What a command was given that its results do not say. It stays out of exports and merges."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from harness.errors import InputError
from harness.files import hash_value, read_sealed, write_sealed
from harness.store.store import Store

_FOLDER = "invocations"


class Invocation(BaseModel):
    """Paths are as they were typed in `folder`, which is given from the store's parent folder.

    `hashes` has those of the files among them, and `suite_code` what a suite's code read, as a
    manifest's `watched` does. `judges` are their `--metric`s, without secrets or addresses.
    `fingerprint`, `rows` and `metrics` name the results that it gave.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    folder: str
    time: str
    suite: str | None = None
    data: str | None = None
    ids: str | None = None
    qrels: str | None = None
    config: str | None = None
    references: list[str] = []
    judges: list[str] = []
    hashes: dict[str, str] = {}
    suite_code: dict[str, str | None] = {}
    fingerprint: str = ""
    rows: list[str] = []
    metrics: list[str] = []

    def save(self, store: Store) -> None:
        """A repeat of the command takes its place."""
        record = self.model_dump()
        name = hash_value(record | {"time": None})[:24]
        write_sealed(store.root / _FOLDER / f"{name}.json", record)


def load_invocations(store: Store) -> list[Invocation]:
    """Newest first."""
    found = map(_load, sorted((store.root / _FOLDER).glob("*.json")))
    return sorted(found, key=lambda each: each.time, reverse=True)


def _load(path: Path) -> Invocation:
    try:
        return Invocation.model_validate(read_sealed(path))
    except ValueError as error:
        raise InputError(f"{path} is damaged; delete it and repeat its command") from error
