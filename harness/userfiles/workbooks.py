"""The tabs of a spreadsheet file, as rows of text."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.errors import InputError, describe
from harness.userfiles.text import MAX_FILE_BYTES

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_tabs(path: Path) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if _unpacked_size(path) > MAX_FILE_BYTES:
            raise InputError(f"{path} unpacks to over the limit of {MAX_FILE_BYTES >> 20} MiB")
        with CalamineWorkbook.from_path(path) as book:
            return {
                name: list(
                    _texts(
                        book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                            skip_empty_area=False
                        )
                    )
                )
                for name in book.sheet_names
            }
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path} as a spreadsheet: {describe(error)}") from error


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _texts(rows: Iterable[Iterable[object]]) -> Iterator[list[str]]:
    """A spreadsheet holds the number 2 as 2.0."""
    for row in rows:
        yield [str(int(c) if isinstance(c, float) and c.is_integer() else c) for c in row]
