"""Any text as LaTeX that pdflatex prints with no package, and how wide that is, in ems."""

import re
import unicodedata
from functools import cache, lru_cache

from harness.report.wrapping import wrap

# pdflatex's fonts have no glyph for most scripts, and would stop at one. It gets the code point.
OTHER_SCRIPT = r"\otherscript"
OTHER_SCRIPT_DEFINITION = (
    r"\ifdefined\Umathchar\providecommand{\otherscript}[2]{#1}"
    r"\else\providecommand{\otherscript}[2]{[U+#2]}\fi"
)

# In hundredths of an em: the wider of Times and Computer Modern at 8 pt, from their font metrics.
_WIDTHS = {
    character: width / 100
    for width, characters in {
        17: "\u2009",
        30: ",.:;il|",
        34: "j!'[]f",
        36: "- \xa0",
        39: "I",
        42: "()rst",
        48: "cez",
        51: "?",
        54: "$*/0123456789\\^ago{}~`_–",
        57: "Jkqvxy",
        60: 'Sbdhnpu"',
        67: "ZL",
        73: "EFP",
        77: "BCTw",
        80: "AHNRUVXY",
        84: "DG&+=KOQ<>±−",
        93: "#%m@",
        98: "M",
    }.items()
    for character in characters
}
_WIDEST = 1.2
BOLD_SCALE = 1.16

_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0331",
        "`'^~=u.\"rHvdcb",
        strict=True,
    )
)
_UNDER_THE_LETTER = "\u0323\u0327\u0331"
_LETTERS = dict(
    zip("ßæÆœŒøØłŁı", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i"], strict=True)
)
_GREEK = {
    letter: name if letter.islower() else name.title()
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_MATH = {
    "±": "pm", "×": "times", "÷": "div", "·": "cdot", "•": "bullet", "∞": "infty",
    "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "†": "dagger", "‡": "ddagger",
    "↑": "uparrow", "↓": "downarrow", "→": "rightarrow", "←": "leftarrow", "µ": "mu",
    **_GREEK,
}  # fmt: skip
_SOURCE = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{letter: rf"{{\{name}}}" for letter, name in _LETTERS.items()},
    **{symbol: rf"$\{name}$" for symbol, name in _MATH.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "−": "$-$",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "‘": r"\textquoteleft{}",
    "’": r"\textquoteright{}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
    "¡": r"\textexclamdown{}",
    "¿": r"\textquestiondown{}",
    "…": "...",
    "\xa0": "~",
    "\u2009": r"\,",
    # LaTeX itself knows these.
    **{symbol: symbol for symbol in "§¶©®™°£€¥²³¹½¼¾"},
}
# Two of these in a row would be joined into a dash or a quotation mark.
_LIGATURE = re.compile(r"([-',])(?=\1)")
# A justified line can make up for this much that is missing from its end.
_LONGEST_IN_A_PARAGRAPH = 8.0


@lru_cache(1 << 16)
def escape(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", "".join(_glyph(each)[0] for each in _composed(text)))


@lru_cache(1 << 16)
def text_width(text: str) -> float:
    return sum(_glyph(each)[1] for each in _composed(text))


def paragraph(text: str) -> str:
    """As `escape`, but a line may break inside a long word, such as a signature."""
    words = (lines_of(word, _LONGEST_IN_A_PARAGRAPH) for word in text.split(" "))
    return " ".join(r"\allowbreak{}".join(map(escape, parts)) for parts in words)


def lines_of(text: str, room: float) -> list[str]:
    return wrap(_composed(text), room, text_width)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


@cache
def _glyph(character: str) -> tuple[str, float]:
    if character in _SOURCE or (character.isascii() and character.isprintable()):
        return _SOURCE.get(character, character), _WIDTHS.get(character, _WIDEST)
    if character.isspace() or unicodedata.category(character) == "Cc":
        return " ", _WIDTHS[" "]
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and set(accents) <= _ACCENTS.keys():
        loses_its_dot = base in "ij" and any(each not in _UNDER_THE_LETTER for each in accents)
        source = f"\\{base}" if loses_its_dot else base
        # An accent above has to be next to its letter.
        for accent in sorted(accents, key=lambda each: each in _UNDER_THE_LETTER):
            source = f"\\{_ACCENTS[accent]}{{{source}}}"
        if sum(each not in _UNDER_THE_LETTER for each in accents) <= 1:
            return source, max(_WIDTHS.get(base, _WIDEST), _WIDTHS["0"])
    code = f"{ord(character):04X}"
    return f"{OTHER_SCRIPT}{{{character}}}{{{code}}}", text_width(f"[U+{code}]")
