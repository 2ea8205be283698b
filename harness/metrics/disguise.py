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

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]")
_CODE = re.compile(r"(```.*?```|`[^`\n]*`)", re.DOTALL)
_STYLES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"\*\*(?=\S)([^*\n]+)\*\*", r"\1"),
        (r"(?<=\n)#{1,6} ", ""),
        (r"(?<=\n)[*•+] ", "- "),
        (r" ([.,;:!?])(?=\s|$)", r"\1"),
        ("[“”]", '"'),
        ("[‘’]", "'"),
    )
]


def tidy_lines(text: str) -> str:
    """Without empty lines, control characters or runs of spaces."""
    lines = unicodedata.normalize("NFC", _CONTROL.sub("", text)).splitlines()
    return "\n".join(filter(None, map(normalize, lines)))


def disguise_answer(response: str) -> str:
    """For an assistant, whose lists, addresses, signs and code would not survive `disguise`."""
    parts = _CODE.split(f"\n{_CONTROL.sub('', response)}")
    for place in range(0, len(parts), 2):
        # The x keeps the spaces that border on code.
        text = tidy_lines(f"x{parts[place]}x")[1:-1].lower()
        for pattern, replacement in _STYLES:
            text = pattern.sub(replacement, text)
        parts[place] = text
    return "".join(parts).strip() or NO_RESPONSE


def disguise(response: str) -> str:
    visible = "".join(c for c in normalize(response) if unicodedata.category(c) != "Cc")
    text = normalize(unicodedata.normalize("NFC", visible).lower())
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return normalize(text) or NO_RESPONSE
