"""`harness compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import harness
from harness.cli.options import Data, Json, Metrics, SplitName, StoreOption, Suite, print_json
from harness.cli.score import Ids, Qrels, References
from harness.errors import HarnessError, InputError

if TYPE_CHECKING:
    from harness.analysis.verdicts import Difference
    from harness.commands.compare import Changes

_SIDE = "A log or other file of predictions, a system's name in the store, a store, or STORE:NAME."

FailOnDrop = Annotated[
    bool,
    Option("--fail-on-drop", help="Exit with 1 if NEW is worse, and 2 if that cannot be told."),
]
Tolerance = Annotated[
    float, Option("--tolerance", metavar="POINTS", help="A drop up to this size is no failure.")
]

ThisRun = Annotated[
    bool, Option("--this-run", help="Test these very weights, not what another seed would give.")
]


def compare(
    base: Annotated[str, Argument(metavar="BASE", help=_SIDE)],
    new: Annotated[str, Argument(metavar="NEW", help="The same.")],
    store: StoreOption = Path("runs"),
    suite: Suite = None,
    data: Data = None,
    split: SplitName = None,
    references: References = None,
    ids: Ids = None,
    qrels: Qrels = None,
    metrics: Metrics = None,
    fail_on_drop: FailOnDrop = False,
    tolerance: Tolerance = 0.0,
    this_run: ThisRun = False,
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
        ids=ids,
        qrels=qrels,
        metrics=metrics or (),
        tolerance=tolerance,
        this_run=this_run,
    )
    # A gate that could not look must not pass.
    if fail_on_drop and changes.unchecked and not changes.drops:
        raise InputError(f"the gate cannot be checked: {'; '.join(changes.unchecked)}")
    if as_json:
        print_json(changes.to_dict())
    else:
        print(_text(changes))
    if fail_on_drop and changes.drops:
        worse = map(_drop, changes.drops)
        raise HarnessError(f"a drop: {'; '.join(worse)}")


def _drop(gap: "Difference") -> str:
    if gap.p is None:
        return f"{gap.metric} outputs {gap.delta:+.4g} for {gap.a}"
    return f"{gap.metric} {gap.delta:+.2f} for {gap.a}"


def _text(changes: "Changes") -> str:
    from harness.report import wording
    from harness.report.terminal import paragraph
    from harness.report.wording import about_outputs

    pairs = dict.fromkeys((gap.a, gap.b) for gap in changes.comparisons)
    subject = "is of this run alone" if changes.this_run else "covers conversations and any seeds"
    method = (
        f"{wording.counted(changes.examples, 'examples')}. In brackets: the 95% interval of the "
        f"paired difference. p {subject}, "
        "with Holm's correction over every metric that can get worse."
    )
    notes = [
        method,
        *([wording.DETECTABLE_NOTE] if any(gap.would_help for gap in changes.comparisons) else []),
        *(remark for each in changes.systems for remark in about_outputs(each)),
        *(f"Not checked: {each}." for each in changes.unchecked),
        *changes.notes,
    ]
    return "\n\n".join([*(_tables(changes, *pair) for pair in pairs), *map(paragraph, notes)])


def _tables(changes: "Changes", a: str, b: str) -> str:
    from harness.report import wording
    from harness.report.terminal import columns

    scores = {each.name: each.scores for each in changes.systems}
    rows = [
        [
            gap.metric,
            *(wording.value(scores[name][gap.metric]) for name in (b, a)),
            wording.gap(gap),
            ("DROP, " if gap in changes.drops else "") + wording.verdict(gap),
            *wording.planning(gap),
        ]
        for gap in changes.comparisons
        if (gap.a, gap.b) == (a, b)
    ]
    tables = [columns(["metric", b, a, "difference", "verdict", *wording.PLANNING], rows)]
    counts = [
        [
            each.kind,
            *(f"{round(n, 1):,g}" for n in (each.base, each.new)),
            "DROP" if each.is_drop else "",
        ]
        for each in changes.outputs
        if (each.a, each.b) == (a, b)
    ]
    if counts:
        tables.append(columns(["outputs", b, a, ""], counts))
    return "\n\n".join(tables)
