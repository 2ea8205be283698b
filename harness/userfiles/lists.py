"""A list of texts in one cell of a table, as JSON, pandas or NumPy writes it."""

import ast
import json
import re
import warnings

from harness.errors import InputError

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|“[^“”]*”"""
_ITEM = re.compile(_QUOTED, re.DOTALL)
_OPENS_A_LIST = re.compile(r"""\[\s*(?:["'“].*)?\]""", re.DOTALL)


def looks_like_list(cell: str) -> bool:
    """Not `[1] See the guide` or `[laughs]`."""
    return bool(_OPENS_A_LIST.fullmatch(cell.strip()))


def listed_texts(cell: str, place: str) -> list[str]:
    inside = cell.strip()[1:-1]
    try:
        if _ITEM.sub("", inside).replace(",", "").strip():
            raise ValueError("there is text between its items")
        return [_unquoted(item) for item in _ITEM.findall(inside)]
    except (ValueError, SyntaxError) as error:
        raise InputError(
            f'{place}: {cell[:40]!r} is not a valid list; write it as ["one", "another"], or use '
            "the columns reference_1, reference_2 and so on"
        ) from error


def _unquoted(item: str) -> str:
    if item.startswith("“"):
        return item[1:-1]
    try:
        return str(json.loads(item, strict=False))
    except ValueError:
        # Python warns of a backslash that escapes nothing, and keeps it.
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(item.replace("\n", "\\n")))
