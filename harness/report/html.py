"""Rendering a page from the templates. Every value is escaped."""

import base64
import gzip
from functools import cache, partial
from typing import Any

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.report import tables, wording
from harness.report.charts import Axis
from harness.report.public import public_table, published

_PLAIN_BYTES = 1 << 20


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def embedded(data: object, compress: bool = False) -> Markup:
    """JSON for a script element. With `compress`, a large value is its gzip in base64."""
    content = orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)
    if compress and len(content) > _PLAIN_BYTES:
        content = orjson.dumps(base64.b64encode(gzip.compress(content, 5, mtime=0)).decode())
    # With no `<`, no text can close the element.
    return Markup(content.decode().replace("<", "\\u003c"))


def _in_form(suffix: str, given: list[tables.Table]) -> str:
    return tables.FORMS[suffix](list(map(public_table, given)))


def _as_link(text: str) -> str:
    return f"data:application/octet-stream;base64,{base64.b64encode(text.encode()).decode()}"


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
    forms = {suffix: partial(_in_form, suffix) for suffix in tables.FORMS}
    environment.globals.update(wording=wording, Axis=Axis, forms=forms, as_link=_as_link)
    environment.filters["short_name"] = lambda system: wording.marked(system.name, system.source)
    return environment
