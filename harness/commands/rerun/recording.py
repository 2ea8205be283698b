"""Noting in the store which files a command was given, since its results do not say."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from harness.commands.framed import FramedComparison, comparers_of
from harness.credentials import HIDDEN, hidden_label, split_commas
from harness.files import hash_file
from harness.metrics.judge.names import is_judge
from harness.runs.history import origin_of
from harness.store.invocations import Invocation
from harness.usercode import code_of

Typed = str | PathLike[str]

HIDDEN_ADDRESS = f"base_url={HIDDEN}"


class Recording:
    """Made before the work, since a file may be edited while that runs."""

    def __init__(
        self,
        metrics: Sequence[str],
        *,
        files: Sequence[Typed] = (),
        references: Sequence[Typed] = (),
        **paths: Typed | None,
    ) -> None:
        """`paths` are fields of an `Invocation`, and `files` those of predictions."""
        named = {option: fspath(path) for option, path in paths.items() if path}
        judges = [_without_secrets(each) for each in metrics if is_judge(each)]
        pairs = (pair.partition("=") for each in judges for pair in split_commas(each))
        rubrics = [value.strip() for key, _, value in pairs if key.strip().lower() == "rubric"]
        # Data can be large, and the examples' fingerprint stands for it.
        small = [path for option, path in named.items() if option != "data"]
        given = [*small, *rubrics, *(fspath(each) for each in (*files, *references))]
        self._fields: dict[str, Any] = named | {
            "references": [fspath(each) for each in references],
            "judges": judges,
            "hashes": {path: found for path in given if (found := _hash(path))},
        }

    def save(self, comparison: FramedComparison) -> None:
        """A plan has no comparer, nor has a comparison in torchrun's other processes."""
        for comparer in comparers_of(comparison):
            if comparer.store.read_only:
                continue
            # JSON cannot hold a path that is not Unicode. An export then says what it lacks.
            with suppress(orjson.JSONEncodeError, ValidationError):
                Invocation(
                    **self._fields,
                    folder=origin_of(Path.cwd(), comparer.store),
                    time=datetime.now(UTC).isoformat(timespec="microseconds"),
                    suite_code=_read_by_suite(self._fields.get("suite", "")),
                    fingerprint=comparison.fingerprint,
                    rows=[seeds[0].info.row for seeds in comparer.rows.values()],
                    metrics=comparison.metrics,
                ).save(comparer.store)


def _without_secrets(judge: str) -> str:
    """Nor the address of its service, which may be a private one."""
    pairs = split_commas(hidden_label(judge))
    kept = [each for each in pairs if each.partition("=")[0].strip().lower() != "base_url"]
    if len(kept) < len(pairs) or ("openai:" in judge and os.environ.get("OPENAI_BASE_URL")):
        kept.append(HIDDEN_ADDRESS)
    return ",".join(kept)


def _hash(typed: str) -> str | None:
    """Not of a pipe, which can be read only once."""
    path = os.path.expanduser(typed)
    return hash_file(Path(path)) if os.path.isfile(path) and os.access(path, os.R_OK) else None


def _read_by_suite(spec: str) -> dict[str, str | None]:
    if ":" not in spec[2:] or os.path.isdir(spec):
        return {}
    return dict(code_of(spec.rpartition(":")[0]).watch.states)
