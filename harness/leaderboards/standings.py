"""Which entries may be ranked together, and their ranks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from harness.analysis.comparison import Score
from harness.analysis.ranking import headline_first
from harness.analysis.verdicts import Difference, both_ways, judge, leaders, ranks
from harness.errors import InputError
from harness.leaderboards.reading import AnyEntry, gap_between
from harness.metrics.catalog import find_metric
from harness.report import wording
from harness.specs import unique

UNRANKED = "unranked"

# Their signature names a model's own vocabulary, so it gets a column of its own, not a table.
_BY_VOCABULARY = (
    "ppl", "shuffled-ppl", "context-gain", "document-gain", "unknown-rate", "bits-per-byte",
)  # fmt: skip


@dataclass(frozen=True)
class Standing:
    """`rank` is None for an entry that no test can place. One that `leads` has a report's star.

    `gap` is its score less the best of those that may lead, unless it is that one.
    """

    rank: int | None
    tied: bool
    leads: bool
    name: str
    entry: AnyEntry
    scores: dict[str, Score]
    gap: Difference | None

    @property
    def place(self) -> str:
        if self.rank is None:
            return UNRANKED
        return f"{self.rank}=" if self.tied else str(self.rank)


@dataclass(frozen=True)
class Leaderboard:
    """Entries of the same examples and signatures, ranked by `metric`.

    `metrics` has that of each column. With `floors_apart`, a floor can top it and is not ranked.
    """

    metric: str
    metrics: dict[str, str]
    floors_apart: bool
    standings: list[Standing]

    @property
    def columns(self) -> list[str]:
        return list(self.metrics)

    @property
    def contenders(self) -> list[Standing]:
        return [each for each in self.standings if not (self.floors_apart and each.entry.floor)]

    @property
    def about(self) -> AnyEntry:
        return self.standings[0].entry


def boards(entries: Iterable[AnyEntry]) -> list[Leaderboard]:
    groups: list[list[AnyEntry]] = []
    # Those with the most metrics first, so that the rest join them.
    for entry in sorted(entries, key=lambda e: (-len(e.scores), e.name, e.preset or "")):
        open_to_it = (group for group in groups if _metric(group[0]) in entry.scores)
        if home := next((g for g in open_to_it if all(_comparable(entry, e) for e in g)), None):
            home.append(entry)
        else:
            groups.append([entry])
    return sorted(
        map(_board, groups), key=lambda b: (b.about.suite, b.about.split, b.about.variant or "")
    )


def ranking_metric(directions: Mapping[str, str | None], headline: str | None) -> str:
    """The headline, or else the first metric that has a better direction."""
    return min(headline_first(directions, headline), key=lambda name: not directions[name])


def _metric(entry: AnyEntry) -> str:
    return ranking_metric({name: s.better for name, s in entry.scores.items()}, entry.headline)


def _is_topped_by_floors(metric: str) -> bool:
    try:
        return find_metric(metric).topped_by_floors
    except InputError:  # of a plug-in that is not installed here
        return False


def _comparable(a: AnyEntry, b: AnyEntry) -> bool:
    same = ("suite", "split", "fingerprint", "variant", "examples", "conversations")
    shared = a.scores.keys() & b.scores.keys() - ({*_BY_VOCABULARY} - {_metric(a), _metric(b)})
    return all(getattr(a, name) == getattr(b, name) for name in same) and all(
        a.scores[name].signature == b.scores[name].signature for name in shared
    )


def _board(entries: Sequence[AnyEntry]) -> Leaderboard:
    metric = _metric(entries[0])
    sign = -1 if entries[0].scores[metric].better == "lower" else 1
    columns = _columns(entries, metric)
    entries = sorted(entries, key=lambda each: -sign * each.scores[metric].value)
    names = unique(map(_name, entries))
    named = dict(zip(names, entries, strict=True))
    pairs = combinations(names, 2)
    family = {(a, b, metric): gap_between(named[a], named[b], metric) for a, b in pairs}
    gaps = both_ways(judge(family))
    floors_apart = _is_topped_by_floors(metric)
    fair = [name for name in names if not (floors_apart and named[name].floor)]
    places = ranks([name for name in fair if named[name].can_be_ranked(metric)], gaps)
    starred = leaders(fair, gaps)
    standings = [
        Standing(
            places.get(name),
            list(places.values()).count(places.get(name, 0)) > 1,
            name in starred,
            name,
            entry,
            {columns[each, s.signature]: entry.score(each) for each, s in entry.scores.items()},
            gaps.get((name, fair[0])) if fair else None,
        )
        for name, entry in named.items()
    ]
    metrics = {column: name for (name, _), column in columns.items()}
    return Leaderboard(metric, metrics, floors_apart, standings)


def tags(entry: AnyEntry) -> dict[str, str]:
    """What a reader must know beside its name, each with the glossary's term for it."""
    found = {entry.preset: entry.preset} if entry.preset else {}
    if entry.source == wording.RECONSTRUCTION:
        found[entry.source] = entry.source
    if entry.floor:
        found["floor"] = "floor"
    if len(entry.seeds) > 1:
        found[f"{len(entry.seeds)} seeds"] = "seeds"
    elif entry.seeds:
        found["one run"] = "one run"
    return found


def _name(entry: AnyEntry) -> str:
    return wording.described(entry.name, None, None, *tags(entry))


def _columns(entries: Sequence[AnyEntry], first: str) -> dict[tuple[str, str], str]:
    """A name for each metric and signature."""
    signatures: dict[str, dict[str, None]] = {first: {}}
    for entry in entries:
        for metric, score in entry.scores.items():
            signatures.setdefault(metric, {})[score.signature] = None
    return {
        (metric, signature): f"{metric} (vocabulary {number})" if len(own) > 1 else metric
        for metric, own in signatures.items()
        for number, signature in enumerate(own, 1)
    }
