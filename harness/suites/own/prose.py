"""Markdown or plain text as blocks of words under headings."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from harness.text import normalize

if TYPE_CHECKING:
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\A\s*---\n(?=[\w-]+:)(.*?)\n---\n", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title: *[\"']?(.+?)[\"']? *$", re.MULTILINE)


class Block(NamedTuple):
    """A paragraph, list item, table row or piece of code; or with a `level`, a heading."""

    text: str
    level: int = 0


def text_blocks(text: str) -> list[Block]:
    return [Block(each) for part in re.split(r"\n\s*\n", _unix(text)) if (each := normalize(part))]


def markdown_blocks(text: str) -> list[Block]:
    """Without the markup. Front matter is dropped, but for its title."""
    from markdown_it import MarkdownIt

    text, titles = _unix(text), []
    if matter := _FRONT_MATTER.match(text):
        text, titles = text[matter.end() :], _TITLE_FIELD.findall(matter[1])[:1]
    tokens = (
        MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"]).parse(text)
    )
    blocks = [Block(words, level) for raw, level in _blocks(tokens) if (words := normalize(raw))]
    has_title = bool(blocks) and blocks[0].level == 1
    return [*(Block(title, 1) for title in titles if not has_title), *blocks]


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
