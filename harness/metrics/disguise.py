"""One spelling for every response, so that case and spacing do not tell who wrote it."""

import re
import unicodedata

from harness.text import normalize

NO_RESPONSE = "(no response)"

_MARKS = r"""[!-&(-/:-@\[-`{-~“”]"""  # ASCII punctuation but for the apostrophe, and curly quotes
# First the spaces around every mark go, and then some come back by rules that see no difference.
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\w) ?n ?(['’]) ?t\b", r"n\1t"),
        (r"(?<=\w) ?(['’]) ?(s|m|d|re|ve|ll)\b", r"\1\2"),
        (r"(?<=\d) ?([.,]) (?=\d)", "\\1\0"),  # two numbers, not one with a point
        (rf" ?({_MARKS}) ?", r"\1"),
        (r"([.,:])(?![\d])(?=[\w$#@'‘])|([;!?%)\]}>”])(?=[\w$#@'‘])", r"\1\2 "),
        (r"(?<!\d)([.,:])(?=\d)", r"\1 "),
        (r"(?<![(\[{<“])([(\[{<“])", r" \1"),
        (r"(?<=\w)([$#])", r" \1"),
        (r"([&=+|]+)", r" \1 "),
        (r"^-(?=[^\W\d])", "- "),
        (r'"([^"]*)"(?=\w)', r'"\1" '),
        (r'"([^"]*)"', lambda quoted: f' "{quoted[1].strip()}"'),
        ("\0", " "),
    )
]


def disguise(response: str) -> str:
    visible = "".join(c for c in normalize(response) if unicodedata.category(c) != "Cc")
    text = normalize(unicodedata.normalize("NFC", visible).lower())
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return normalize(text) or NO_RESPONSE
