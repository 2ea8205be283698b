"""Which entries may be ranked together, and their ranks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from harness.leaderboards.entry import Entry
from harness.report import wording
from harness.report.compare import tested_differences
from harness.report.ranking import both_ways, headline_first
from harness.report.scores import Score
from harness.specs import unique

# Their signature names a model's own vocabulary, so it gets a column of its own, not a table.
_BY_VOCABULARY = ("ppl", "shuffled-ppl", "context-gain", "unknown-rate", "bits-per-byte")


@dataclass(frozen=True)
class Standing:
    """`rank` is the place of the first of the entries that it is tied with."""

    rank: int
    tied: bool
    name: str
    entry: Entry
    scores: dict[str, Score]

    @property
    def place(self) -> str:
        return f"{self.rank}{'=' * self.tied}"


@dataclass(frozen=True)
class Board:
    """Entries of the same examples and signatures, ranked by `metric`."""

    metric: str
    columns: list[str]
    standings: list[Standing]

    @property
    def about(self) -> Entry:
        return self.standings[0].entry

    @property
    def title(self) -> str:
        about = self.about
        data = f" (other data, {about.variant[:8]})" if about.variant else ""
        return f"{about.suite} {about.split}{data}, by {self.metric}"

    @property
    def method(self) -> str:
        about = self.about
        return (
            f"{wording.counted(about.examples, 'examples')} (fingerprint {about.fingerprint}). "
            "In brackets: the 95% interval, over "
            f"{wording.counted(about.conversations, 'conversations')}. "
            "Going down the table, entries share a rank (=) until one is significantly behind the "
            f"first of them on {self.metric} (paired test, Holm's correction)."
        )


def boards(entries: Iterable[Entry]) -> list[Board]:
    groups: list[list[Entry]] = []
    # Those with the most metrics first, so that the rest join them.
    for entry in sorted(
        entries, key=lambda each: (-len(each.scores), each.name, each.preset or "")
    ):
        open_to_it = (group for group in groups if _metric(group[0]) in entry.scores)
        if home := next((g for g in open_to_it if all(_comparable(entry, e) for e in g)), None):
            home.append(entry)
        else:
            groups.append([entry])
    return sorted(
        map(_board, groups), key=lambda b: (b.about.suite, b.about.split, b.about.variant or "")
    )


def _metric(entry: Entry) -> str:
    return min(headline_first(entry.scores), key=lambda name: not entry.scores[name].better)


def _comparable(a: Entry, b: Entry) -> bool:
    same = ("suite", "split", "fingerprint", "variant", "examples", "resampling")
    shared = a.scores.keys() & b.scores.keys() - ({*_BY_VOCABULARY} - {_metric(a), _metric(b)})
    return all(getattr(a, name) == getattr(b, name) for name in same) and all(
        a.scores[name].signature == b.scores[name].signature for name in shared
    )


def _board(entries: Sequence[Entry]) -> Board:
    metric = _metric(entries[0])
    sign = -1 if entries[0].scores[metric].better == "lower" else 1
    columns = _columns(entries, metric)
    entries = sorted(entries, key=lambda each: -sign * each.scores[metric].value)
    names = unique(map(_name, entries))
    found = {
        n: e.scores[metric].estimate(e.conversations) for n, e in zip(names, entries, strict=True)
    }
    pairs = {(a, b): found[a] - found[b] for a, b in combinations(names, 2)}
    gaps = both_ways(tested_differences(metric, pairs))
    ranks = [1]
    for place, name in enumerate(names[1:], 2):
        ranks.append(place if gaps[names[ranks[-1] - 1], name].significant else ranks[-1])
    standings = [
        Standing(
            rank,
            ranks.count(rank) > 1,
            name,
            entry,
            {columns[each, s.signature]: s.score for each, s in entry.scores.items()},
        )
        for rank, name, entry in zip(ranks, names, entries, strict=True)
    ]
    return Board(metric, list(columns.values()), standings)


def _name(entry: Entry) -> str:
    seeds = [f"{len(entry.seeds)} seeds"] * (len(entry.seeds) > 1)
    return wording.described(
        entry.name, entry.preset, entry.source, *["floor"] * entry.floor, *seeds
    )


def _columns(entries: Sequence[Entry], first: str) -> dict[tuple[str, str], str]:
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
