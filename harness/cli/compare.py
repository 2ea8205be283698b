"""`harness compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import harness
from harness.cli.options import Data, Json, Metrics, SplitName, StoreOption, Suite, print_json
from harness.cli.score import Ids, Qrels, References
from harness.errors import HarnessError, InputError

if TYPE_CHECKING:
    from harness.analysis.thresholds import ThresholdCheck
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
AtLeast = Annotated[
    list[str] | None,
    Option(
        "--at-least",
        metavar="METRIC=N",
        help="Exit with 1 if NEW scores less, and 2 if that was not measured. Repeatable.",
    ),
]
AtMost = Annotated[
    list[str] | None,
    Option("--at-most", metavar="METRIC=N", help="Likewise, as in latency-p95=2. Repeatable."),
]
ThisRun = Annotated[
    bool, Option("--this-run", help="Test these very weights, not what another seed would give.")
]


def compare(
    base: Annotated[str | None, Argument(metavar="BASE", help=_SIDE)] = None,
    new: Annotated[
        str | None,
        Argument(metavar="NEW", help="The same. With a threshold, BASE may be left out."),
    ] = None,
    store: StoreOption = Path("runs"),
    suite: Suite = None,
    data: Data = None,
    split: SplitName = None,
    references: References = None,
    ids: Ids = None,
    qrels: Qrels = None,
    metrics: Metrics = None,
    fail_on_drop: FailOnDrop = False,
    at_least: AtLeast = None,
    at_most: AtMost = None,
    tolerance: Tolerance = 0.0,
    this_run: ThisRun = False,
    as_json: Json = False,
) -> None:
    """Print the paired differences between two systems or stores, or hold one to thresholds."""
    if fail_on_drop and new is None:
        raise InputError("--fail-on-drop needs BASE and NEW; a threshold alone needs no such flag")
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
        at_least=_limits(at_least),
        at_most=_limits(at_most),
    )
    missed = [each for each in changes.thresholds if each.met is False]
    failures = [f"a threshold is missed: {'; '.join(map(_miss, missed))}"] if missed else []
    unchecked = [each.reason for each in changes.thresholds if each.reason]
    if fail_on_drop:
        unchecked = changes.unchecked
        # The missed thresholds are the last of the drops.
        if worse := changes.drops[: len(changes.drops) - len(missed)]:
            failures.insert(0, f"a drop: {'; '.join(map(_drop, worse))}")
    # A gate that could not look must not pass.
    if unchecked and not failures:
        raise InputError(f"the gate cannot be checked: {'; '.join(dict.fromkeys(unchecked))}")
    if as_json:
        print_json(changes.to_dict())
    else:
        print(_text(changes))
    if failures:
        raise HarnessError("; ".join(failures))


def _limits(typed: list[str] | None) -> dict[str, str]:
    limits: dict[str, str] = {}
    for each in typed or ():
        # A metric's own settings have equals signs too.
        metric, _, limit = (part.strip() for part in each.rpartition("="))
        if not metric:
            raise InputError(f"{each!r} is not METRIC=N, such as faithfulness=85")
        if limits.setdefault(metric, limit) != limit:
            raise InputError(f"{metric} has two thresholds of one kind; keep one")
    return limits


def _miss(check: "ThresholdCheck") -> str:
    return (
        f"{check.metric} is {check.value:.6g} for {check.system}, not {check.bound} {check.limit:g}"
    )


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
        *([method] if pairs else []),
        *([wording.DETECTABLE_NOTE] if any(gap.would_help for gap in changes.comparisons) else []),
        *(remark for each in changes.systems for remark in about_outputs(each)),
        *(remark for each in changes.systems for remark in wording.about_usage(each)),
        *(f"Not checked: {each}." for each in changes.unchecked),
        *changes.notes,
    ]
    tables = [_tables(changes, *pair) for pair in pairs]
    if changes.thresholds:
        tables.append(_thresholds(changes))
    return "\n\n".join([*tables, *map(paragraph, notes)])


def _thresholds(changes: "Changes") -> str:
    from harness.report import wording
    from harness.report.terminal import columns

    rows = [
        [
            each.system,
            each.metric,
            wording.number(each.value),
            "" if each.low is None else f"[{each.low:.2f}, {each.high:.2f}]",
            f"{each.examples:,} of {changes.examples:,}",
            f"{each.bound} {each.limit:g}",
            {True: "met", False: "MISSED", None: "not checked"}[each.met],
        ]
        for each in changes.thresholds
    ]
    header = ["system", "metric", "score", "95% interval", "examples", "threshold", ""]
    return columns(header, rows, names=2)


def _tables(changes: "Changes", a: str, b: str) -> str:
    from harness.analysis.ranking import headline_first
    from harness.report import wording
    from harness.report.length import sentences_of
    from harness.report.terminal import columns, paragraph

    scores = {each.name: each.scores for each in changes.systems}
    gaps = {gap.metric: gap for gap in changes.comparisons if (gap.a, gap.b) == (a, b)}
    rows = [
        [
            gap.metric,
            *(wording.value(scores[name][gap.metric]) for name in (b, a)),
            wording.gap(gap),
            ("DROP, " if gap in changes.drops else "") + wording.verdict(gap),
            *wording.planning(gap),
        ]
        for gap in gaps.values()
    ]
    tables = [columns(["metric", b, a, "difference", "verdict", *wording.PLANNING], rows)]
    ordered = [gaps[metric] for metric in headline_first(gaps, None)]
    tables += map(paragraph, sentences_of([[gap] for gap in ordered if gap.from_length]))
    if bleu := next(
        (g.metric for g in ordered if scores[a][g.metric].length_ratio is not None), None
    ):
        both = [scores[name][bleu] for name in (b, a)]
        lengths = [
            ["length ratio", *(wording.number(each.length_ratio) for each in both)],
            ["brevity penalty", *(wording.number(each.brevity_penalty) for each in both)],
        ]
        tables.append(columns([f"of {bleu}", b, a], lengths))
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
