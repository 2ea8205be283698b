"""Markers such as `[2]`, `[1, 3]` and `[faq-7]`, by which a response points at its contexts."""

import re
from collections.abc import Sequence

# Code is matched only to be passed over: `items[1]` cites nothing.
_MARKER = re.compile(
    r"```.*?```|`[^`\n]*`| ?[\[【]\^?([^\[\]【】\n]{1,200})[\]】](?:\([^()\s]*\))?", re.DOTALL
)
_NUMBERS = re.compile(
    r"(?:(?:doc(?:ument)?|source|context|passage)s?[ _:#]{0,2})?([1-9]\d?)(?: ?[-–] ?([1-9]\d?))?",
    re.IGNORECASE,
)


def cut_markers(text: str, ids: Sequence[str | None] = ()) -> tuple[str, list[tuple[int, int]]]:
    """The text without markers, and each citation's offset in it and context, counted from 0.

    A number is a context's id if one has that id, and otherwise its place, which may not exist.
    """
    if "[" not in text and "【" not in text:
        return text, []
    kept, cited, length, end = [], [], 0, 0
    for match in _MARKER.finditer(text):
        if match[1] and (places := _places(match[1], ids)):
            kept.append(text[end : match.start()])
            length, end = length + len(kept[-1]), match.end()
            cited += [(length, place) for place in places]
    return "".join([*kept, text[end:]]), cited


def without_markers(
    response: str, references: Sequence[str], ids: Sequence[str | None]
) -> tuple[str, Sequence[str]]:
    """Brackets stay where they may be the answer, as in "the range is [1, 2]".

    That is where a reference has some and there is nothing to cite, or it has nothing else.
    """
    plain = [cut_markers(each, ids)[0] for each in references]
    if plain != list(references) and not (ids and all(map(str.strip, plain))):
        return response, references
    return cut_markers(response, ids)[0], plain


def _places(marker: str, ids: Sequence[str | None]) -> list[int]:
    found = []
    for name in [marker] if marker in ids else map(str.strip, re.split("[,;]", marker)):
        if name in ids:
            found.append(ids.index(name))
        elif numbers := _NUMBERS.fullmatch(name):
            found += range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
        else:
            return []
    return found
