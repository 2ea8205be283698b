"""A sweep's grid as a table, and the options that repeat it."""

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.metrics.judge.names import parse
from harness.report import wording
from harness.report.score_tables import score_cell
from harness.report.tables import Table
from harness.store.results import SystemInfo
from harness.store.sweeps import GridPoint, Sweep, as_typed


def sweep_tables(comparison: Comparison) -> list[Table]:
    """One for each system whose settings a sweep selected."""
    return [_table(each, each.sweep) for each in comparison.systems if each.sweep]


def sweep_options(info: SystemInfo) -> list[tuple[str, str]]:
    """They take the place of `--set` for the keys of `info.sweep.grid`."""
    if not (sweep := info.sweep):
        return []
    options = [
        ("--sweep", f"{key}=" + ",".join(as_typed(each).replace(",", r"\,") for each in values))
        for key, values in sweep.grid.items()
    ]
    return [*options, ("--select", judge.spec if (judge := parse(sweep.metric)) else sweep.metric)]


def _table(system: SystemScores, sweep: Sweep) -> Table:
    keys, has_length = list(sweep.grid), any(each.length is not None for each in sweep.points)
    rows, records = [], []
    for place, point in enumerate(sweep.points):
        outcome = _outcome(sweep, place)
        settings = [as_typed(point.settings[k]) if k in point.settings else "" for k in keys]
        length = [wording.number(point.length)] if has_length else []
        rows.append([*settings, _cell(point), *length, outcome])
        records.append(
            {"system": system.name, "split": sweep.split, "examples": sweep.examples}
            | {f"set.{key}": _flat(value) for key, value in point.settings.items()}
            | {"metric": sweep.metric}
            | {name: getattr(point, name) for name in ("value", "low", "high", "sd", "length")}
            | {"outcome": outcome, "failure": point.failure}
        )
    caption = (
        f"The sweep of {wording.named(system)}: {sweep.summary} In brackets: the 95% interval. The "
        "best of a grid is partly luck, so the winner's score here flatters it."
    )
    failures = [f"{each.name} failed: {each.failure}." for each in sweep.points if each.failure]
    header = [*keys, sweep.metric, *(["avg-len"] if has_length else []), "outcome"]
    return Table(caption, header, rows, records, len(keys), f"sweep-{system.name}", notes=failures)


def _outcome(sweep: Sweep, place: int) -> str:
    if place == sweep.winner:
        return "selected"
    if place in sweep.tied:
        return "tied"
    return "failed" if sweep.points[place].failure else ""


def _cell(point: GridPoint) -> str:
    if point.value is None:
        return wording.ABSENT
    return score_cell(Score(point.value, point.low, point.high, "", point.sd))


def _flat(value: object) -> object:
    return value if isinstance(value, int | float) else as_typed(value)
