"""Telling a user's own files from those of libraries, caches and the system."""

import os
import re
import sys
import sysconfig
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_SYSTEM_FOLDERS = (
    *("/etc/ssl", "/etc/pki", "/etc/localtime", "/etc/mime.types", "/etc/os-release"),
    *("/usr/share", "/usr/lib", "/usr/lib64", "/usr/bin", "/usr/local/cuda", "/lib", "/System"),
    *("/proc", "/sys", "/dev/fd", sys.prefix, sys.base_prefix),
)
_CACHE_VARIABLES = ("HARNESS_CACHE", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "XDG_CACHE_HOME")
_CACHE_NAME = re.compile(r"\.cache|\.triton|\.nv|__pycache__|torchinductor_.*|.*\.(egg|dist)-info")


def is_users(path: Path, home: Path) -> bool:
    """`home` is the folder of the user's code, which may itself lie in a cache or in /usr."""
    if is_installed(path):
        return False
    if any(path.is_relative_to(each) for each in (_STANDARD_LIBRARY, *our_packages().values())):
        return False
    apart = (each for each in path.parents if not home.is_relative_to(each))
    if any(_CACHE_NAME.fullmatch(each.name) for each in apart):
        return False
    folders = *_SYSTEM_FOLDERS, *filter(None, map(os.environ.get, _CACHE_VARIABLES))
    return not any(path.is_relative_to(each) and not home.is_relative_to(each) for each in folders)


def is_installed(path: Path) -> bool:
    return not _LIBRARY_FOLDERS.isdisjoint(path.parts)


@cache
def our_packages() -> dict[str, Path]:
    """The harness and the systems that ship with it, which have versions instead of a watch."""
    names = {point.module.partition(".")[0] for point in distribution("harness").entry_points}
    return {name: Path(__file__).resolve().parents[2] / name for name in names}
