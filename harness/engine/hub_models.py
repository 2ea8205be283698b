"""Loading a model with `transformers`: only its weights, never code from the Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import transformers
from transformers.integrations import hub_kernels
from transformers.utils import logging


def load_config(folder: Path) -> Any:
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def load_weights(
    model_class: Any, folder: Path, attention: str | None = None, **options: Any
) -> tuple[Any, dict[str, Any]]:
    """The model, and the library's report of the weights that it could not load."""
    with without_hub_kernels():
        return model_class.from_pretrained(
            folder,
            # By default, a model on a GPU swaps in downloaded layers at its first `train`.
            use_kernels=False,
            # Even None overrides config.json, which may name a kernel to download.
            attn_implementation=attention,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )


def checkpoint_layers(model: Any) -> None:
    """Each layer runs again in the backward pass, and keeps only its input until then."""
    # transformers renamed it within the versions that we support.
    enable = getattr(model, "activation_checkpointing_enable", None)
    (enable or model.gradient_checkpointing_enable)({"use_reentrant": False})


@contextmanager
def without_hub_kernels() -> Iterator[None]:
    """Some models fetch a kernel whatever `use_kernels` says, such as RWKV and quantised ones."""

    def refuse(name: str, *_: Any, **__: Any) -> NoReturn:
        raise FileNotFoundError(f"it needs the kernel {name}, and no code is run from the Hub")

    fetch, hub_kernels.get_kernel = hub_kernels.get_kernel, refuse  # type: ignore[assignment]
    try:
        yield
    finally:
        hub_kernels.get_kernel = fetch


@contextmanager
def quietly() -> Iterator[None]:
    """Without the library's bars and load reports; callers check what those would show."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
