"""Training checkpoints: safetensors files, written atomically and checked before use."""

from pathlib import Path
from typing import Any

import orjson
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from harness.files import hash_file, replacing
from harness.progress import say

TensorGroups = dict[str, dict[str, Tensor]]

# The one before the newest is there in case the newest is damaged.
_KEPT = 2


def save_tensors(path: Path, tensors: dict[str, Tensor], note: str = "") -> None:
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    copies = {key: each.detach().to("cpu", copy=True).contiguous() for key, each in tensors.items()}
    with replacing(path) as temporary:
        try:
            save_file(copies, temporary, {"note": note})
        except SafetensorError as error:
            raise OSError(f"could not write {path}: {error}") from error


def save_checkpoint(folder: Path, step: int, groups: TensorGroups, state: dict[str, Any]) -> None:
    flat = {f"{group}/{name}": each for group in groups for name, each in groups[group].items()}
    unnamed = folder / "newest.safetensors"
    save_tensors(unnamed, flat, orjson.dumps(state).decode())
    unnamed.replace(folder / f"step-{step:09d}-{hash_file(unnamed)[:16]}.safetensors")
    for old in _newest_first(folder)[_KEPT:]:
        old.unlink()


def load_checkpoint(folder: Path) -> tuple[TensorGroups, dict[str, Any]] | None:
    """The newest checkpoint whose content still matches the hash in its name."""
    for path in _newest_first(folder):
        if not path.stem.endswith(hash_file(path)[:16]):
            say(f"  {path} is damaged; going back to before it")
            path.replace(path.with_suffix(".damaged"))
            continue
        groups: TensorGroups = {}
        with safe_open(path, "pt") as file:
            for key in file.offset_keys():
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return groups, orjson.loads(file.metadata()["note"])
    return None


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.safetensors"), reverse=True)
