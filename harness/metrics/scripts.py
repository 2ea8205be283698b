"""Text outside the Latin script, which the standard tokenisers drop or leave unsplit.

Nothing here changes the tokens of Latin text.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from harness.text import normalize

if TYPE_CHECKING:
    import regex

_UNSPACED = "Han Hiragana Katakana Thai Lao Khmer Myanmar Tibetan"


@cache
def _pattern(source: str) -> "regex.Pattern[str]":
    import regex

    return regex.compile(source, regex.VERSION1)


def needs_other_tokens(references: Sequence[str]) -> bool:
    """Whether at least one reference in a thousand has mostly non-Latin letters.

    Fewer cannot move a score by 0.1, and English data has a few: CMU_DoG's are emoticons.
    """
    return 1000 * sum(map(_is_mostly_other_scripts, references)) >= len(references)


def _is_mostly_other_scripts(text: str) -> bool:
    if text.isascii():
        return False
    others = _pattern(r"[\p{L}--\p{Latin}--\p{Common}]").findall(text)
    return len(others) > len(_pattern(r"\p{Latin}").findall(text))


def space_characters(text: str) -> str:
    """Make a word of each character, with its marks, in scripts written without spaces."""
    scripts = "".join(rf"\p{{{name}}}" for name in _UNSPACED.split())
    return normalize(_pattern(rf"[{scripts}]\p{{M}}*").sub(r" \g<0> ", text))


def alphanumeric_runs(text: str) -> list[str]:
    """rouge-score's tokens of lower-cased text, and the words of other scripts too."""
    return _pattern(r"[a-z0-9]+|(?:[[\p{L}\p{Nd}]--\p{Latin}--\p{Common}]\p{M}*)+").findall(text)
