"""Finding a pretrained backbone's files: in a folder, or on the Hugging Face hub by name."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from harness.errors import InputError, describe
from harness.files import hash_file, hash_value, read_json
from harness.progress import say

# Random weights, made on the spot: for tests, with no download.
TINY = ("tiny-encoder", "tiny-t5")

_SENTENCEPIECE_FILES = ("spiece.model", "spm.model", "tokenizer.model")
_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "merges.txt", *_SENTENCEPIECE_FILES)
_CONFIG_FILES = ["config.json", "generation_config.json"]
_SMALL_FILES = [*_CONFIG_FILES, "*token*.json", "vocab.*", "merges.txt", "*.model", "*.jinja"]
_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")


def revision(name: str) -> str:
    """A hub model's commit, or the hash of a folder's files."""
    if name in TINY:
        return "1"
    folder = _home(name)
    if not _is_folder(name):
        return folder.name
    _require_whole(name, folder)
    used = {path for pattern in (*_SMALL_FILES, *_WEIGHT_FILES) for path in folder.glob(pattern)}
    return hash_value({path.name: _hash(path, path.stat().st_ctime_ns) for path in used})[:16]


def configuration(name: str) -> dict[str, Any]:
    try:
        return dict(read_json(_home(name) / "config.json"))
    except (ValueError, TypeError) as error:
        raise InputError(f"the backbone {name} has a damaged config.json: {error}") from error


def side_file(name: str, path: str, certain: bool = True) -> Any:
    """One of its JSON files, or None if it has none or, unless `certain`, the hub is silent."""
    home = _home(name)
    if not (home / path).exists() and not _is_folder(name):
        from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        repository = name.partition("@")[0]
        try:
            if try_to_load_from_cache(repository, path, revision=home.name) is not _CACHED_NO_EXIST:
                hf_hub_download(repository, path, revision=home.name)
        except RemoteEntryNotFoundError:
            pass
        except Exception as error:
            if certain:
                raise _unavailable(f"{name} ({path})", error) from error
    try:
        return read_json(home / path) if (home / path).exists() else None
    except ValueError as error:
        raise InputError(f"the backbone {name} has a damaged {path}: {error}") from error


def forced_first_token(name: str) -> int | None:
    """The token that `generate` would open every output with, as BART's is `<s>`."""
    if name in TINY or (config := configuration(name)).get("model_type") == "t5":
        return None
    generation = side_file(name, "generation_config.json", certain=False) or {}
    return generation.get("forced_bos_token_id", config.get("forced_bos_token_id"))


def safe_precision(names: Sequence[str], asked: str, usual: str) -> str:
    """`usual` is the device's own choice, which stands unless one was `asked` for."""
    precision = usual if asked == "auto" else asked
    if precision != "float16" or not any(map(_overflows_float16, names)):
        return precision
    if asked == "float16":
        raise InputError("T5 overflows in float16; use precision=bfloat16 or float32")
    return "float32"


def entailment_label(name: str) -> int:
    for number, label in configuration(name).get("id2label", {}).items():
        if str(label).lower().startswith("entail"):
            return int(number)
    raise InputError(
        f"{name} has no label named entailment; use a model trained on MNLI or the like"
    )


def _overflows_float16(name: str) -> bool:
    return "t5" in (name if name in TINY else str(configuration(name).get("model_type")))


def fetch(name: str) -> Path:
    """A folder with the configuration, tokeniser and weights, downloading what is missing."""
    folder = _home(name)
    if not _is_folder(name) and _lacking(folder):
        from huggingface_hub import snapshot_download

        say(f"Downloading {name}")
        # The weights come last, so that having them means having the rest.
        for patterns in (_SMALL_FILES, *([each, f"{each}.index.json"] for each in _WEIGHT_FILES)):
            if patterns is _SMALL_FILES or not _has_weights(folder):
                try:
                    repository = name.partition("@")[0]
                    snapshot_download(repository, revision=folder.name, allow_patterns=patterns)
                except Exception as error:
                    raise _unavailable(name, error) from error
    _require_whole(name, folder)
    return folder


def _is_folder(name: str) -> bool:
    return Path(name).expanduser().exists() or name.startswith((".", "/", "~"))


def _home(name: str) -> Path:
    """The folder that holds its config.json. A copy in the hub's cache is never updated."""
    if _is_folder(name):
        if not (Path(name).expanduser() / "config.json").is_file():
            raise InputError(f"the backbone {name} is not a folder with a config.json")
        return Path(name).expanduser()
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, _, commit = name.partition("@")
    try:
        path = try_to_load_from_cache(repository, "config.json", revision=commit or None)
        if not isinstance(path, str):
            path = hf_hub_download(repository, "config.json", revision=commit or None)
    except Exception as error:
        raise _unavailable(name, error) from error
    return Path(path).parent


def _unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"the backbone {name} is not a folder here, and the Hugging Face hub did not give it "
        f"({describe(error).partition(':')[0]}); check the name and the connection, or set "
        "backbone to a folder"
    )


def _has_weights(folder: Path) -> bool:
    for pattern in _WEIGHT_FILES:
        whole = folder / pattern.replace("*", "")
        index = whole.with_name(f"{whole.name}.index.json")
        shards = read_json(index)["weight_map"].values() if index.exists() else [whole.name]
        if all((folder / shard).exists() for shard in set(shards)):
            return True
    return False


def _lacking(folder: Path) -> str | None:
    if not any((folder / name).exists() for name in _TOKENIZER_FILES):
        return "tokeniser"
    return None if _has_weights(folder) else "weights"


def _require_whole(name: str, folder: Path) -> None:
    if what := _lacking(folder):
        raise InputError(f"the backbone {name} has no {what}; save them with save_pretrained")


@cache
def _hash(path: Path, changed: int) -> str:
    return hash_file(path)
