"""`harness compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import harness
from harness.cli.options import Data, Json, Metrics, SplitName, StoreOption, Suite, print_json
from harness.cli.score import References
from harness.errors import HarnessError, InputError

if TYPE_CHECKING:
    from harness.runs.gate import Changes

_SIDE = "A file of predictions, a system's name in the store, a store, or STORE:NAME."

FailOnDrop = Annotated[
    bool, Option("--fail-on-drop", help="Exit with 1 if NEW is significantly worse on a metric.")
]
Tolerance = Annotated[
    float, Option("--tolerance", metavar="POINTS", help="A drop up to this size is no failure.")
]


def compare(
    base: Annotated[str, Argument(metavar="BASE", help=_SIDE)],
    new: Annotated[str, Argument(metavar="NEW", help="The same.")],
    store: StoreOption = Path("runs"),
    suite: Suite = None,
    data: Data = None,
    split: SplitName = None,
    references: References = None,
    metrics: Metrics = None,
    fail_on_drop: FailOnDrop = False,
    tolerance: Tolerance = 0.0,
    as_json: Json = False,
) -> None:
    """Print the paired differences between two systems, or two stores."""
    changes = harness.compare_systems(
        base,
        new,
        store=store,
        suite=suite,
        data=data,
        split=split,
        references=references or (),
        metrics=metrics or (),
        tolerance=tolerance,
    )
    # A gate that could not look must not pass.
    if fail_on_drop and changes.unchecked and not changes.drops:
        raise InputError(f"the gate cannot be checked: {'; '.join(changes.unchecked)}")
    if as_json:
        print_json(changes.to_dict())
    else:
        print(_text(changes))
    if fail_on_drop and changes.drops:
        worse = (f"{gap.metric} {gap.delta:+.2f} for {gap.a}" for gap in changes.drops)
        raise HarnessError(f"a significant drop: {'; '.join(worse)}")


def _text(changes: "Changes") -> str:
    from harness.report import wording
    from harness.report.terminal import columns, paragraph

    scores = {each.name: each.scores for each in changes.systems}
    parts = []
    for a, b in dict.fromkeys((gap.a, gap.b) for gap in changes.comparisons):
        rows = [
            [
                gap.metric,
                *(wording.value(scores[name][gap.metric]) for name in (b, a)),
                wording.gap(gap),
                wording.p_number(gap.p),
                "DROP" if gap in changes.drops else "significant" * gap.significant,
            ]
            for gap in changes.comparisons
            if (gap.a, gap.b) == (a, b)
        ]
        parts.append(columns(["metric", b, a, "difference", "p", ""], rows))
    method = (
        f"{wording.counted(changes.examples, 'examples')}. In brackets: the 95% interval of the "
        "paired difference. p has Holm's correction over every metric that can get worse."
    )
    notes = [method, *(f"Not checked: {each}." for each in changes.unchecked), *changes.notes]
    return "\n\n".join([*parts, *map(paragraph, notes)])
