"""Which trainings a stored stage rests on, read from the manifests alone."""

from harness.files import read_sealed
from harness.runs.store import MANIFEST, Store


def trainings_behind(store: Store, stage: str) -> frozenset[str]:
    """The stages, among this one and all that it was made from, that drew on a seed.

    Beside trainings, those are the outputs of a model that samples, or that learns and cannot
    save. No weights are read, so this is quick, and it works where they were deleted.
    """
    try:
        manifest = read_sealed(store.stages / stage / MANIFEST)
    except (FileNotFoundError, ValueError):
        return frozenset({stage})
    inputs, model = manifest["inputs"], manifest["identity"].get("model")
    found = frozenset[str]().union(*(trainings_behind(store, each) for each in inputs.values()))
    seeded = isinstance(model, dict) and model.get("seed") is not None
    return found | {stage} if seeded and "learning" not in inputs else found
