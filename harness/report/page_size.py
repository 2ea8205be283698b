"""The room that a table or a figure has in a paper, in TeX's points."""

import re

from harness.errors import InputError

_POINTS = {"pt": 1.0, "in": 72.27, "cm": 72.27 / 2.54, "mm": 72.27 / 25.4}
POINTS_AN_INCH = _POINTS["in"]

# ACL's widths, and the height of LaTeX's `article`. Each is the smaller of the two.
COLUMN_WIDTH = 7.7 * _POINTS["cm"]
TEXT_WIDTH = 16 * _POINTS["cm"]
TEXT_HEIGHT = 550.0

_NAMED = {"column": COLUMN_WIDTH, "page": TEXT_WIDTH}
_LEAST_CM, _MOST_CM = 6, 60


def width_in_points(typed: str) -> float:
    if typed in _NAMED:
        return _NAMED[typed]
    if not (found := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(pt|in|cm|mm)", typed)):
        raise InputError(
            f"width cannot be {typed!r}: use column, page, or a length in cm, mm, in or pt, "
            "such as 5.5in"
        )
    width = float(found[1]) * _POINTS[found[2]]
    if not _LEAST_CM <= round(width / _POINTS["cm"], 6) <= _MOST_CM:
        raise InputError(f"width cannot be {typed}: it goes from {_LEAST_CM} to {_MOST_CM} cm")
    return width
