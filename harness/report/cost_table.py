"""The table of what each system costs: size, time, tokens and money."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

from harness.analysis.cost import Cost
from harness.analysis.usage import PERCENTILES
from harness.report import wording
from harness.report.tables import Table

_COUNT = partial(wording.number, form="{:,}")
_OF_MODELS = ("parameters", "training_seconds", "responses_per_second", "hardware")
# By the field of a row's record: the column's title, and how a value is written.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "parameters": ("parameters", _COUNT),
    "training_seconds": ("training", wording.duration),
    "responses_per_second": ("responses a second", wording.rate),
    **{f"latency_{name}": (f"latency {name}", wording.seconds) for name in PERCENTILES},
    "money_total": ("money", wording.money),
    "money_per_thousand": ("money per 1,000", wording.money),
    "prompt_tokens": ("tokens read", _COUNT),
    "completion_tokens": ("tokens written", _COUNT),
    "hardware": ("hardware", lambda name: name or wording.ABSENT),
}


def cost_table(costs: Mapping[str, Cost]) -> Table:
    records = [{"system": name} | _record(each) for name, each in costs.items()]
    shown = [name for name in _COLUMNS if any(each.get(name) is not None for each in records)]
    # A service has no parameters or training, and its own columns need the room.
    if not any(each.latency or each.money for each in costs.values()):
        shown = [name for name in _COLUMNS if name in shown or name in _OF_MODELS]
    records = [record | {name: record.get(name) for name in shown} for record in records]
    caption = [
        "Cost, with a pipeline's components added up. Times compare only on the same hardware."
    ]
    if any(each.latency for each in costs.values()):
        caption.append("Latency is the time to the whole reply, of the request that succeeded.")
    if "money_total" in shown:
        caption.append("Money is at the stated prices, for all responses and for 1,000.")
    if any(name.endswith("†") for name in costs):
        caption.append(wording.RECONSTRUCTION_NOTE)
    for name, each in costs.items():
        if each.latency and each.latency.responses < each.responses:
            caption.append(f"{name} has a latency for only {each.latency.responses:,} responses.")
        if each.money and each.money.note:
            caption.append(f"{name} cannot be priced: {each.money.note}.")
    return Table(
        " ".join(caption),
        ["system", *(_COLUMNS[name][0] for name in shown)],
        [[r["system"], *(_COLUMNS[name][1](r[name]) for name in shown)] for r in records],
        records,
        label="cost",
    )


def sort_fields(table: Table) -> dict[int, str]:
    """For each column of numbers, the field of the records that has them unrounded."""
    fields = {title: name for name, (title, _) in _COLUMNS.items() if name != "hardware"}
    return {place: fields[title] for place, title in enumerate(table.header) if title in fields}


def _record(cost: Cost) -> dict[str, Any]:
    record = asdict(cost)
    for group in ("latency", "money"):
        record |= {f"{group}_{name}": value for name, value in (record.pop(group) or {}).items()}
    return record
