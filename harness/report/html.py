"""Rendering a page from the templates. Every value is escaped."""

import base64
import gzip
import re
from functools import cache
from typing import Any

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.report import glossary, tables, wording
from harness.report.charts import Axis
from harness.report.length import brevity
from harness.report.public import public_table, published

# Past these, data is compressed, and so is markup that is hidden when the page opens.
_PLAIN_BYTES, _PLAIN_MARKUP_BYTES = 1 << 20, 1 << 15
_LONGEST_UNBROKEN = 16
_UNBROKEN = re.compile(rf"(\bp [=<] [\d.]*\d|(?<!\S)(?=\S*-)\S{{1,{_LONGEST_UNBROKEN}}}(?!\S))")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def embedded(data: object, compress: bool = False) -> Markup:
    """JSON for a script element. With `compress`, a large value is its gzip in base64."""
    content = orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)
    if compress and len(content) > _PLAIN_BYTES:
        content = orjson.dumps(_packed(content))
    # With no `<`, no text can close the element.
    return Markup(content.decode().replace("<", "\\u003c"))


def _packed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 5, mtime=0)).decode()


def _deferred(markup: Markup) -> Markup:
    """A large table is unpacked when it is first shown, which keeps the page small and quick."""
    if len(markup) <= _PLAIN_MARKUP_BYTES:
        return markup
    return Markup(
        f'<div data-packed="{_packed(markup.encode())}">This part needs JavaScript.</div>'
    )


def _downloads(table: tables.Table) -> Markup:
    """Each form, in pieces that the page puts in the order of its rows."""
    public = public_table(table)
    forms = {suffix: tables.reorderable(suffix, public) for suffix in tables.FORMS}
    return embedded(_packed(orjson.dumps(forms)))


def _sentences(text: str) -> Markup:
    """A short name with a hyphen, and a p-value, each stay on one line."""
    parts = _UNBROKEN.split(published(text))
    whole = Markup('<span class="whole">{}</span>')
    return Markup().join(whole.format(e) if n % 2 else _breakable(e) for n, e in enumerate(parts))


def _breakable(text: str) -> Markup:
    """A long name may wrap after its punctuation, which a browser does not do by itself."""
    pieces = [
        re.split(r"(?<=[_,/:=])(?=.)", word) if len(word) > _LONGEST_UNBROKEN else [word]
        for word in published(text).split(" ")
    ]
    return Markup(" ").join(map(Markup("<wbr>").join, pieces))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=published,
    )
    environment.globals.update(wording=wording, glossary=glossary, brevity=brevity, Axis=Axis)
    environment.filters.update(
        deferred=_deferred, downloads=_downloads, sentences=_sentences, breakable=_breakable
    )
    environment.filters["short_name"] = lambda system: wording.marked(system.name, system.source)
    return environment
