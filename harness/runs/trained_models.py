"""Finding a system in a store, and loading it with its earlier components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import isfile
from pathlib import Path

from harness.credentials import has_hidden
from harness.errors import InputError, unknown_name
from harness.evidence import as_hits, respond
from harness.model import Model
from harness.records import Context, Prediction
from harness.runs.length import FittedLength
from harness.store.results import Result, current, load_results, named_rows
from harness.store.store import MARKER, MODEL_FOLDER, Store
from harness.systems.selection import choose
from harness.systems.system import Variant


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
            if result.stages.get("training") == folder.name and not result.info.oracle:
                return store, result.info.label, result
    store = Store.existing(root)
    for name, result in (rows := _trained(store)).items():
        if str(run) in (name, result.info.label):
            return store, name, result
    raise unknown_name("trained model", str(run), rows)


def _trained(store: Store) -> dict[str, Result]:
    """Each trained row that responds, at its first seed, the newest row first."""
    results = current(
        result
        for result in load_results(store)
        if result.trainings and "predictions" in result.stages and not result.info.oracle
    )
    if not results:
        raise InputError(f"{store.root} has no trained model that responds; see `harness run`")
    firsts = [(name, seeds[0]) for name, seeds in named_rows(results).items()]
    return dict(sorted(firsts, key=lambda row: row[1].time, reverse=True))


@dataclass(frozen=True)
class Chain:
    """A pipeline's models. Each gets the passages of the one before it."""

    models: Sequence[Model]

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        found: list[Prediction] = []
        for model in self.models:
            found = respond(model, contexts, passes_on=True)
            contexts = [
                replace(context, retrieved=as_hits(each.passages or ()))
                for context, each in zip(contexts, found, strict=True)
            ]
        return found


def load_trained(store: Store, result: Result, device: str) -> Chain:
    info = result.info
    if secret := [key for key, value in info.overrides.items() if has_hidden(value)]:
        raise InputError(
            f"{info.label} was run with a secret {secret[0]}, which was not stored; "
            "have the model read it from the environment, and run it again"
        )
    (named,) = choose([info.system], {})
    # Where a key goes by default is decided now, and not by what an earlier release stored.
    left_out = {*named.system.given, *({"key_variable"} - info.overrides.keys())}
    settings = {k: v for k, v in info.settings.items() if not (k in left_out or has_hidden(v))}
    (choice,) = choose([info.system], settings)
    if choice.uses_device:
        from harness.engine.devices import choose_device

        device = choose_device(device)
    (variant,) = choice.variants(None, [info.seed or 0], device)
    components = {} if variant.system.tunes_retriever else variant.components
    stages = {**components, "": variant}
    models = [_load(store, each, result.trainings.get(role)) for role, each in stages.items()]
    if "length" in result.stages:
        FittedLength.load(store.stage(result.stages["length"]).folder).apply(models[-1])
    return Chain(models)


def _load(store: Store, variant: Variant, training: str | None) -> Model:
    if not training:
        if variant.system.learns(variant.settings):
            raise InputError(f"{variant.name} does not save what it learns, so it cannot be loaded")
        return variant.build()
    trained = store.stage(training)
    if not trained.has_model:
        raise InputError(f"{variant.name} was merged without weights; use it where it was trained")
    if trained.manifest["identity"]["model"]["code"][1] != variant.system.version:
        raise InputError(f"{variant.name}'s code has changed since it was trained; run it again")
    code, watched = variant.system.code, trained.manifest.get("watched")
    if code and watched and (changed := code.watch.changed(watched["states"])):
        raise InputError(f"{changed} has changed since {variant.name} was trained; run it again")
    return variant.build(trained.folder / MODEL_FOLDER)
