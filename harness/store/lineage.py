"""The stages that results rest on."""

import re
from collections.abc import Iterable

from harness.errors import InputError
from harness.store.results import Result
from harness.store.store import Store, StoredStage

_STAGE_NAME = re.compile(r"[\w.]+(-[\w.]+)*-[0-9a-f]{16}-[0-9a-f]{16}")


def stages_of(store: Store, results: Iterable[Result]) -> list[StoredStage]:
    """The checked stages that the results name, and all that those were made from."""
    waiting = [name for result in results for name in result.all_stages]
    found: dict[str, StoredStage] = {}
    while waiting:
        if not _STAGE_NAME.fullmatch(name := waiting.pop()):
            raise InputError(f"{name!r} is not the name of a stage")
        if name not in found:
            found[name] = store.stage(name)
            waiting += found[name].manifest["inputs"].values()
    return list(found.values())
