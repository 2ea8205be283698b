"""Markdown or plain text as blocks of words under headings."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from harness.text import normalize

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Between --- lines, YAML: after any remarks, a key or nothing. Between +++ lines, TOML.
_FRONT_MATTER = re.compile(
    r"\A\s*+(?:---[ \t]*\n(?=(?:[ \t]*+(?:#.*)?\n)*+(?:[\w\"'][^\n:]{0,60}:(?:\s|\w)|---))"
    r"(?P<yaml>(?:.*\n)*?)(?:---|\.\.\.)|\+\+\+[ \t]*\n(?P<toml>(?:.*\n)*?)\+\+\+)[ \t]*(?:\n|\Z)"
)
_TITLE_FIELD = re.compile(
    r"""^["']?title["']? *[:=] *(?:[>|][+-]?)?(.*(?:\n[ \t].*)*)""", re.MULTILINE | re.IGNORECASE
)
_MDX_CODE = re.compile(r"""^(?:import [^\n]*["'];?|export (?:const|default) .*)$""", re.MULTILINE)


class TextBlock(NamedTuple):
    """A paragraph, list item, table row or piece of code; or with a `level`, a heading."""

    text: str
    level: int = 0


def text_blocks(text: str) -> list[TextBlock]:
    return [
        TextBlock(each) for part in re.split(r"\n\s*\n", _unix(text)) if (each := normalize(part))
    ]


def markdown_blocks(text: str, mdx: bool = False) -> list[TextBlock]:
    """Without the markup. Front matter is dropped, but for its title."""
    text, title = _unix(text), ""
    if matter := _FRONT_MATTER.match(text):
        text, title = text[matter.end() :], _title(matter["yaml"] or matter["toml"] or "")
    tokens = _parser().parse(text)
    blocks = [
        TextBlock(words, level)
        for raw, level in _blocks(tokens)
        if (words := normalize(_MDX_CODE.sub("", raw) if mdx else raw))
    ]
    has_title = bool(blocks) and blocks[0].level == 1
    return [TextBlock(title, 1), *blocks] if title and not has_title else blocks


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])


def _title(front_matter: str) -> str:
    value = normalize(found[1]) if (found := _TITLE_FIELD.search(front_matter)) else ""
    if quoted := re.fullmatch(r"""(["'])(.*?)\1(?: #.*)?""", value):
        return quoted[2]
    return f" {value}".partition(" #")[0].strip()


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _blocks(tokens: list["Token"]) -> Iterator[tuple[str, int]]:
    cells: list[str] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        opened = before.type if before else ""
        if token.type == "inline" and opened in ("th_open", "td_open"):
            cells.append(_inline(token))
        elif token.type == "inline":
            yield _inline(token), int(before.tag[1]) if before and opened == "heading_open" else 0
        elif token.type == "tr_close":
            yield " | ".join(cells), 0
            cells = []
        elif token.type in ("fence", "code_block"):
            yield token.content, 0
        elif token.type == "html_block":
            from bs4 import BeautifulSoup

            yield BeautifulSoup(token.content, "html.parser").get_text(" "), 0


def _inline(token: "Token") -> str:
    spaces = ("softbreak", "hardbreak")
    return "".join(
        " "
        if each.type in spaces
        else _tag_text(each.content)
        if each.type == "html_inline"
        else each.content
        for each in token.children or ()
    )


def _tag_text(tag: str) -> str:
    """A placeholder such as <your name> is text, though Markdown takes it for a tag."""
    if re.match(r"<br\b", tag, re.IGNORECASE):
        return " "
    formatting = r"<!--|</?(?:a|b|i|u|em|strong|span|sub|sup|kbd|code|img|small|mark)[\s/>]"
    return "" if re.match(formatting, tag, re.IGNORECASE) else tag
