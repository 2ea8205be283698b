"""Which entries may be ranked together, and their ranks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from harness.analysis.comparison import Score
from harness.analysis.ranking import headline_first
from harness.analysis.verdicts import both_ways, judge, leaders, ranks
from harness.leaderboards.reading import AnyEntry, gap_between
from harness.report import wording
from harness.specs import unique

UNRANKED = "unranked"

# Their signature names a model's own vocabulary, so it gets a column of its own, not a table.
_BY_VOCABULARY = ("ppl", "shuffled-ppl", "context-gain", "unknown-rate", "bits-per-byte")


@dataclass(frozen=True)
class Standing:
    """`rank` is None for an entry that no test can place. One that `leads` has a report's star."""

    rank: int | None
    tied: bool
    leads: bool
    name: str
    entry: AnyEntry
    scores: dict[str, Score]

    @property
    def place(self) -> str:
        if self.rank is None:
            return UNRANKED
        return f"{self.rank}=" if self.tied else str(self.rank)


@dataclass(frozen=True)
class Leaderboard:
    """Entries of the same examples and signatures, ranked by `metric`."""

    metric: str
    columns: list[str]
    standings: list[Standing]

    @property
    def about(self) -> AnyEntry:
        return self.standings[0].entry

    @property
    def title(self) -> str:
        about = self.about
        data = f" (other data, {about.variant[:8]})" if about.variant else ""
        return f"{about.suite} {about.split}{data}, by {self.metric}"

    @property
    def method(self) -> str:
        about = self.about
        text = (
            f"{wording.counted(about.examples, 'examples')} (fingerprint {about.fingerprint}). "
            "In brackets: the 95% interval, over "
            f"{wording.counted(about.conversations, 'conversations')} and, where an entry has "
            "several, its seeds. The best entry shares its rank (=) with all that are not "
            f"significantly behind it on {self.metric} (paired test, Holm's correction), and the "
            "rest are ranked likewise."
        )
        if any(each.rank is None for each in self.standings):
            text += (
                " An unranked entry is a single run, which gives no verdict on a design, or has "
                "too few conversations to test. Its place in the table is only that of its score, "
                "and the ranks say nothing of it."
            )
        return text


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


def _metric(entry: AnyEntry) -> str:
    names = headline_first(entry.scores, entry.headline)
    return min(names, key=lambda name: not entry.scores[name].better)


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
    places = ranks([name for name in names if named[name].can_be_ranked(metric)], gaps)
    starred = leaders(names, gaps)
    standings = [
        Standing(
            places.get(name),
            list(places.values()).count(places.get(name, 0)) > 1,
            name in starred,
            name,
            entry,
            {columns[each, s.signature]: entry.score(each) for each, s in entry.scores.items()},
        )
        for name, entry in named.items()
    ]
    return Leaderboard(metric, list(columns.values()), standings)


def _name(entry: AnyEntry) -> str:
    remarks = ["floor"] if entry.floor else []
    if entry.seeds:
        remarks.append(f"{len(entry.seeds)} seeds" if len(entry.seeds) > 1 else "one run")
    return wording.described(entry.name, entry.preset, entry.source, *remarks)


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
