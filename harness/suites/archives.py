"""Fetching a pinned archive, and reading its members without unpacking it."""

import logging
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.progress import say

MAX_UNPACKED_BYTES = 1 << 30
UNREADABLE_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Archive:
    name: str
    url: str
    sha256: str
    size: int

    def fetch(self) -> Path:
        """The archive's path in the user's cache, downloading it unless a sound copy is there."""
        import pooch
        import requests
        from tqdm import tqdm

        cache = Path(os.environ.get("HARNESS_CACHE") or pooch.os_cache("harness"))
        remedy = f"get {self.url} another way and pass it with --data PATH"

        def download(url: str, output: str, _: object) -> None:
            say(f"Downloading {self.name} to {cache}")
            # GitHub streams archives without a length, so the bar takes the pinned size.
            with (
                requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
                open(output, "wb") as file,
            ):
                response.raise_for_status()
                with tqdm(desc=self.name, total=self.size, unit="B", unit_scale=True) as bar:
                    for chunk in response.iter_content(1 << 16):
                        bar.update(file.write(chunk))
                        if file.tell() > self.size:
                            break

        pooch.get_logger().setLevel(logging.WARNING)
        try:
            return Path(
                pooch.retrieve(self.url, self.sha256, self.name, cache, downloader=download)
            )
        except requests.RequestException as error:
            cause = type(error).__name__
            if error.response is not None:
                cause = f"HTTP {error.response.status_code}"
            raise InputError(f"could not download {self.name} ({cause}); {remedy}") from error
        except ValueError as error:
            raise InputError(
                f"the download of {self.name} was cut off or altered (its SHA-256 is not "
                f"{self.sha256}); try again, or {remedy}"
            ) from error


def read_members(source: Path, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], bytes]]:
    """The files of a zip archive or a folder whose paths match, in the order of their names.

    Nothing is written, so a member's name cannot reach the file system.
    """
    if not source.exists():
        raise InputError(f"{source} does not exist; pass a zip archive or a folder with --data")
    if source.is_dir():
        paths = {
            Path(folder, name).as_posix(): Path(folder, name)
            for folder, _, names in os.walk(source)
            for name in names
        }
        found = [match for name in sorted(paths) if (match := pattern.search(name))]
        _check_size(source, sum(paths[match.string].stat().st_size for match in found))
        yield from ((match, paths[match.string].read_bytes()) for match in found)
        return
    try:
        with zipfile.ZipFile(source) as archive:
            found = [m for name in sorted(archive.namelist()) if (m := pattern.search(name))]
            _check_size(source, sum(archive.getinfo(match.string).file_size for match in found))
            yield from ((match, archive.read(match.string)) for match in found)
    except UNREADABLE_ZIP as error:
        raise InputError(
            f"{source} is cut off, damaged or not a zip archive ({error}); "
            "get it again, or pass its unpacked folder"
        ) from error


def _check_size(source: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{source} holds {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}")
