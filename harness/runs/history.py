"""Placing a new result among a store's earlier ones, so that it replaces only what it should."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.files import hash_value
from harness.metrics import own
from harness.store.results import Result, SystemInfo, load_results
from harness.store.store import DamagedStage, Store


def origin_of(file: str | Path, store: Store) -> str:
    """One name for a file however its path was typed, which lasts if both are moved together."""
    path = Path(file).resolve()
    try:
        return Path(os.path.relpath(path, store.root.resolve().parent)).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def with_origin(info: SystemInfo, store: Store) -> SystemInfo:
    """A class that has no label of the user's choosing is known by its file."""
    file, _, name = info.system.rpartition(":")
    if not file.endswith(".py") or info.label.partition(",")[0].partition("-")[0] != name:
        return info
    return replace(info, origin=f"{origin_of(file, store)}:{name}")


def placed(result: Result, store: Store) -> Result:
    """The result, with its recipe and its metrics' names set apart from those of other work."""
    has_seeds = result.info.seed is not None and _states(store, result)
    files = {name: file for name in result.shown if (file := own.file_of(name))}
    if not (has_seeds or files):
        return result
    earlier = [each for each in load_results(store) if each.evaluation == result.evaluation]
    if has_seeds:
        result = _with_recipe(result, earlier, store)
    names = {old: _free_name(old, origin_of(file, store), earlier) for old, file in files.items()}
    return replace(
        result,
        metrics={names.get(name, name): stages for name, stages in result.metrics.items()},
        shown=[names.get(name, name) for name in result.shown],
        metric_files={names[name]: origin_of(file, store) for name, file in files.items()},
    )


def _with_recipe(result: Result, earlier: Iterable[Result], store: Store) -> Result:
    """Seeds share a row only while the files that they read are the same."""
    info, states = result.info, _states(store, result)
    recipe = f"{info.recipe}-{hash_value(states)[:8]}"
    by_recipe: dict[str, list[dict[str, Any]]] = {}
    for each in earlier:
        if each.info.row == info.row and each.info.recipe.startswith(f"{info.recipe}-"):
            by_recipe.setdefault(each.info.recipe, []).append(_states(store, each))
    for name, others in by_recipe.items():
        if all(_agree(states, other) for other in others):
            recipe = name
    return replace(result, info=replace(info, recipe=recipe))


def _agree(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    # A folder's listing changes with any file that is put there, read or not.
    return all(ours[n] == theirs[n] for n in ours.keys() & theirs.keys() if not n.endswith("/"))


def _states(store: Store, result: Result) -> dict[str, Any]:
    states: dict[str, Any] = {}
    for name in result.stages.values():
        try:
            states |= store.stage(name).manifest.get("watched", {}).get("states", {})
        except DamagedStage:
            continue
    return states


def _free_name(name: str, origin: str, earlier: Iterable[Result]) -> str:
    """The name that the store knows this metric by, or else one that no other file's has."""
    function = own.name_in_file(name)
    taken = {name: file for each in earlier for name, file in each.metric_files.items()}
    same = [n for n, file in taken.items() if file == origin and n.endswith(f":{function}")]
    if name in same or not (same or name in taken):
        return name
    return own.also_named(name, same[0] if same else own.name_apart(name, taken))
