"""The versions of the libraries that a stage ran with, for its manifest."""

import platform
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version

from harness.usercode import UserCode
from harness.watching.watch import unwatched

_LIBRARIES = ("harness", "numpy", "nltk", "sacrebleu", "bm25s", "torch", "transformers", "peft")


def versions(code: UserCode | None) -> dict[str, str]:
    """Of ours that are loaded, and of any others that a user's code imports."""
    loaded = [name for name in _LIBRARIES if name in sys.modules]
    others = sorted(code.libraries() - {*loaded}) if code else []
    with unwatched():
        found = {name: v for module in loaded + others for name, v in _installed(module).items()}
    return {"python": platform.python_version(), **found}


@cache
def _installed(module: str) -> dict[str, str]:
    """Most packages have their module's name, and the search for the others takes a second."""
    with suppress(PackageNotFoundError):
        return {module: version(module)}
    return {name: version(name) for name in _packages().get(module, ())}


_packages = cache(packages_distributions)
