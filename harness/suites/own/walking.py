"""The files under a folder, through links too."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.userfiles.order import natural_key

# What operating systems, editors and git leave beside a user's files.
_LITTER = (".ds_store", ".git", "._", "~$", ".~lock", "thumbs.db", "desktop.ini", "__macosx")


def entries_of(folder: Path) -> list[Path]:
    names = (name for name in os.listdir(folder) if not name.lower().startswith(_LITTER))
    return [folder / name for name in sorted(names, key=lambda name: (natural_key(name), name))]


def walk(folder: Path, enters: Callable[[Path], bool]) -> Iterator[Path]:
    """Every file, and every folder that is not entered: one refused, or reached a second time."""
    seen, waiting, links = {folder.resolve()}, entries_of(folder)[::-1], list[Path]()
    while waiting or links:
        # Links go last, so that a folder is known by its own name rather than by a link to it.
        postponed = not waiting
        path = links.pop(0) if postponed else waiting.pop()
        if not path.is_dir() or not enters(path):
            yield path
        elif path.is_symlink() and not postponed:
            links.append(path)
        elif (real := path.resolve()) in seen or folder.resolve().is_relative_to(real):
            yield path
        else:
            seen.add(real)
            waiting += entries_of(path)[::-1]
