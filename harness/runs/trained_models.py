"""Finding a trained model in a store, and loading it."""

from os.path import isfile
from pathlib import Path
from typing import cast

from harness.errors import InputError, unknown_name
from harness.report.rows import named_rows
from harness.runs.results import Result, current, load_results
from harness.runs.stage import MODEL_FOLDER
from harness.runs.store import MARKER, Store
from harness.systems.model import Model, Saves
from harness.systems.selection import choose


def find_trained(run: Path, root: Path) -> tuple[Store, str, Result]:
    """`run` is a name in the store at `root`, a training folder, or a store of one model."""
    if isfile(run / MARKER):
        store = Store.existing(run)
        (name, result), *others = (rows := _trained(store)).items()
        if others:
            raise InputError(f"name a model of {run}, with --store {run}: {', '.join(rows)}")
        return store, name, result
    folder = run.resolve()
    if folder.is_dir() and isfile(folder.parent.parent / MARKER):
        store = Store.existing(folder.parent.parent)
        for result in reversed(load_results(store)):
            if result.stages.get("training") == folder.name:
                return store, result.entrant.label, result
    store = Store.existing(root)
    for name, result in (rows := _trained(store)).items():
        if str(run) in (name, result.entrant.label):
            return store, name, result
    raise unknown_name("trained model", str(run), rows)


def _trained(store: Store) -> dict[str, Result]:
    """Each trained row's first seed, the newest row first."""
    results = current(result for result in load_results(store) if "training" in result.stages)
    if not results:
        raise InputError(f"{store.root} has no trained model; see `harness run`")
    firsts = [(name, seeds[0]) for name, seeds in named_rows(results).items()]
    return dict(sorted(firsts, key=lambda row: row[1].time, reverse=True))


def load_trained(store: Store, result: Result, device: str) -> Model:
    entrant, trained = result.entrant, store.stage(result.stages["training"])
    if not trained.has_model:
        raise InputError(f"{entrant.label} was merged without weights; chat where it was trained")
    (choice,) = choose([entrant.system], entrant.settings)
    if trained.manifest["identity"]["model"]["code"][1] != choice.system.version:
        raise InputError(f"{entrant.system}'s code has changed since it was trained; run it again")
    if choice.system.uses_device:
        from harness.engine.devices import choose_device

        device = choose_device(device)
    (variant,) = choice.variants(None, [entrant.seed or 0], device)
    model = variant.build()
    cast(Saves, model).load(trained.folder / MODEL_FOLDER)
    return model
