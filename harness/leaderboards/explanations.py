"""The meaning of every word, metric and system that the leaderboards show."""

from collections.abc import Iterable, Sequence

from harness.leaderboards.presentation import AGAINST
from harness.leaderboards.standings import UNRANKED, Leaderboard, tags
from harness.report import glossary, wording
from harness.suites.catalog import SUITES
from harness.suites.published import PublishedTable
from harness.systems.selection import SYSTEMS

_ALWAYS = {
    "entry": "one system's scores on one split. Entries share a table only if they were scored on "
    "the same examples, by the same definitions of the metrics",
    "suite": "a data set, with the way that it is scored",
    "split": "a part of a data set. Models learn from train, and are scored on test or validation",
    "fingerprint": "a hash of the scored examples, which is equal only for the same ones",
    "rank": "the best entry shares its rank, marked =, with all that are not significantly behind "
    "it. The rest are ranked likewise. First place is highlighted where every entry has a verdict",
    AGAINST: "an entry's score less the best one, and whether that difference is significant",
    "significant": "unlikely to be chance: p, the probability of so large a difference between "
    "equal systems, is under 0.05. The paired test compares two systems on the same conversations, "
    "and Holm's correction allows for the number of pairs",
    "[low, high]": "the 95% interval: where the score would probably lie with other conversations "
    "of this kind and, for an entry with several, other seeds",
    "reference answer": "the response that the data set has at that point of the conversation",
}
_IF_SHOWN = {
    **glossary.TERMS,
    "one run": "trained once. Another random start may score otherwise, so there is no verdict on "
    'its design, and the p of "this run" is of these very weights alone',
    UNRANKED: "no test can place it, for the reason above its table. Its row is that of its score",
    "no test": "the two entries do not hold what a test needs",
    "±": "the standard deviation of the score over the seeds",
    "n=": "the number of examples that the metric applies to, where that is not all of them",
    wording.ABSENT: "the system has no such score, or the paper printed none",
    "vocabulary": "scores of this kind compare only between models with the same list of words or "
    "word pieces, so each list has a column of its own",
    "KEY=VALUE": "after a system's name: a setting that was changed",
}


def words(boards: Sequence[Leaderboard], published: Sequence[PublishedTable]) -> dict[str, str]:
    standings = [(board, each) for board in boards for each in board.standings]
    scores = [each.scores.get(column) for board, each in standings for column in board.columns]
    gaps = [each.gap for _, each in standings if each.gap]
    applies = {
        "other data": any(board.about.variant for board in boards),
        UNRANKED: any(each.rank is None for _, each in standings),
        "no test": any(gap.p is None and not gap.one_run for gap in gaps),
        "±": any(score and score.sd is not None for score in scores),
        "n=": any(score and score.examples is not None for score in scores),
        wording.ABSENT: None in scores or bool(published),
        "vocabulary": any(board.columns != list(board.metrics.values()) for board in boards),
        "KEY=VALUE": any("=" in each.entry.name for _, each in standings),
    }
    used = [term for _, each in standings for term in tags(each.entry).values()]
    used += [term for term in applies if applies[term]]
    shown = {term: text for term, text in _IF_SHOWN.items() if term in used}
    for term in shown.keys() & glossary.PRESETS.keys():
        shown[term] = f"a preset: {shown[term]}"
    others = dict.fromkeys((t for t in used if t not in shown), "a preset of another release")
    return shown | others | _ALWAYS


def metrics(boards: Iterable[Leaderboard], published: Iterable[PublishedTable]) -> dict[str, str]:
    found = {name: _metric(name) for board in boards for name in board.metrics.values()}
    for table in published:
        for column, (ours, *_) in table.columns.items():
            doubt = f"; {ours.differs}" if ours.differs else ""
            found.setdefault(column, f"A paper's column. {glossary.meaning(ours.metric)}{doubt}")
    return dict(sorted(found.items(), key=lambda each: each[0].lower()))


def _metric(name: str) -> str:
    if not (meaning := glossary.meaning(name)):
        return "The metric of a plug-in that is not installed here"
    return f"{meaning} ({glossary.scale(name)})"


def suites(boards: Iterable[Leaderboard], published: Iterable[PublishedTable]) -> dict[str, str]:
    names = {board.about.suite for board in boards} | {table.suite for table in published}
    return {
        name: SUITES.get(name).description if SUITES.is_built_in(name) else "Not a built-in suite"
        for name in sorted(names)
    }


def systems(boards: Iterable[Leaderboard], published: Iterable[PublishedTable]) -> dict[str, str]:
    """Entries may share a name, and not their description."""
    found: dict[str, dict[str, None]] = {}
    for entry in (each.entry for board in boards for each in board.standings):
        found.setdefault(entry.name.partition(",")[0], {})[entry.description] = None
    for row in (row for table in published for row in table.rows):
        if row.name not in found and row.name in SYSTEMS.names():
            found[row.name] = {SYSTEMS.get(row.name).description: None}
    return {name: "; or: ".join(found[name]) for name in sorted(found)}
