"""The tabs of a spreadsheet file, as rows of text."""

import zipfile
from datetime import date, time, timedelta
from pathlib import Path

from harness.errors import InputError, describe
from harness.userfiles.row import Converted, Formatted
from harness.userfiles.text import MAX_FILE_BYTES

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# From A1 to the last cell in use. One stray cell, far from the rest, would fill the memory.
MAX_CELLS = 20_000_000


def read_tabs(path: Path) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if _unpacked_size(path) > MAX_FILE_BYTES:
            raise InputError(f"{path} unpacks to over the limit of {MAX_FILE_BYTES >> 20} MiB")
        with CalamineWorkbook.from_path(path) as book:
            tabs = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in book.sheet_names
            }
            for name, tab in tabs.items():
                if (tab.total_height + 1) * (tab.total_width + 1) > MAX_CELLS:
                    raise InputError(
                        f"{path}: the tab {name} reaches row {tab.total_height + 1:,} and column "
                        f"{tab.total_width + 1:,}, over the limit of {MAX_CELLS:,} cells"
                    )
            return {
                name: [list(map(_text, row)) for row in tab.to_python(skip_empty_area=False)]
                for name, tab in tabs.items()
            }
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path} as a spreadsheet: {describe(error)}") from error


def _unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _text(cell: object) -> str:
    if isinstance(cell, date | time | timedelta):
        return Converted(cell)
    if isinstance(cell, bool) or (isinstance(cell, float) and not cell.is_integer()):
        return Formatted(cell)
    # A spreadsheet holds the number 2 as 2.0.
    return str(int(cell) if isinstance(cell, float) else cell)
