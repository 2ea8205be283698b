import random
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import harness
from harness.human.design import assign
from harness.human.study import Item, load_studies
from harness.metrics.disguise import disguise
from harness.report.tables import inert
from harness.store.outputs import read_predictions
from harness.store.store import Store
from harness.text import detokenize, words
from tests.studies import CRITERIA, add_systems, by_quality, fill, good_and_bad, read_sheet


def sheets(folder="sheets"):
    return [read_sheet(path) for path in sorted(Path(folder).glob("*.csv"))]


def test_what_is_handed_out(cli):
    good_and_bad()
    harness.run("demo", models=["echo"], metrics=["f1"])
    outcome = cli("human export -o sheets --items 50 --annotators 4")
    assert sorted(path.name for path in Path("sheets").iterdir()) == [
        *(f"annotator-{n}.{form}" for n in (1, 2, 3, 4) for form in ("csv", "html")),
        "rubric.md",
    ]
    assert "annotator-4: 75 items" in outcome.out
    rows = [row for sheet in sheets() for row in sheet]
    assert list(rows[0]) == ["item", "document", "history", "response", *CRITERIA]
    assert all(row["document"] and row["history"] and not row["fluency"] for row in rows)
    assert Counter(Counter(row["item"] for row in rows).values()) == {3: 100}
    assert all(
        re.fullmatch("[b-df-hj-np-tv-z]{6}-[b-df-hj-np-tv-z]{6}", row["item"]) for row in rows
    )
    for path in Path("sheets").iterdir():
        assert not re.search("alpha|beta|echo|import-|test-0", path.read_text("utf-8")), path
    assert Path("sheets/annotator-1.csv").read_bytes().startswith(b"\xef\xbb\xbfitem,")


def test_systems_are_shuffled_within_each_context():
    good_and_bad()
    harness.export_sheets("sheets", annotators=2)
    orders = [[row["response"][:3] for row in sheet[::2]] for sheet in sheets()]
    assert all(140 < order.count("bad") < 220 for order in orders)
    assert orders[0] != orders[1]


def test_the_sample_is_seeded_and_can_be_capped():
    good_and_bad()
    made = {
        name: harness.export_sheets(name, items=40, **options)
        for name, options in {
            "a": {},
            "b": {},
            "c": {"seed": 2},
            "d": {"per_conversation": 2},
        }.items()
    }
    assert sheets("a") == sheets("b") != sheets("c")
    assert (made["a"].conversations, made["d"].conversations, made["d"].examples) == (5, 20, 40)


def test_equal_responses_are_rated_once_and_count_for_each_system():
    add_systems(
        alpha=lambda n, e: e.references[0].upper(),
        beta=lambda n, e: " ".join(words(e.references[0])),
    )
    assert harness.export_sheets("sheets", items=30, reference=True).items == 30
    fill(lambda annotator, row: {"fluency": 2})
    found = harness.import_sheets("sheets")
    assert [(each.name, each.examples) for each in found.systems] == [
        ("alpha", 30),
        ("beta", 30),
        ("reference", 30),
    ]
    assert {(gap.delta, gap.p) for gap in found.comparisons} == {(0, 1)}


def test_a_history_shows_a_reference_only_after_it_was_rated():
    good_and_bad()
    harness.export_sheets("sheets", items=9, reference=True)
    for sheet in sheets():
        lengths = [row["history"].count("\n") for row in sheet]
        assert lengths == sorted(lengths)


@given(st.lists(st.integers(1, 8), min_size=1, max_size=30), st.integers(1, 9), st.data())
def test_work_is_spread_evenly_and_nobody_rates_an_item_twice(sizes, people, data):
    each = data.draw(st.integers(1, people))
    items = {
        f"{n}-{i}": Item(example=str(n), shown=[i])
        for n, size in enumerate(sizes)
        for i in range(size)
    }
    piles = assign(items, people, each, random.Random(0)).values()
    assert max(map(len, piles)) - min(map(len, piles)) <= 1
    assert all(len(set(pile)) == len(pile) for pile in piles)
    assert Counter(name for pile in piles for name in pile) == dict.fromkeys(items, each)


PIECES = [
    "It's",
    "wasn’t",
    "Amélie",
    "8.6",
    "1,000",
    "2019",
    "e",
    "-",
    '"',
    "(",
    ")",
    "$",
    "%",
    *".,:;!?/&",
]


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " "])), max_size=10))
def test_case_and_tokenising_leave_no_trace(pieces):
    text = "".join(piece + space for piece, space in pieces)
    assert disguise(text) == disguise(" ".join(words(text))) == disguise(detokenize(words(text)))


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Do n't , it ' s SELF - employment ( really ) .", "don't, it's self-employment (really)."),
        ('He said " hi " and paid $ 5.50 , or 8 / 10', 'he said "hi" and paid $5.50, or 8/10'),
        ("in 2019 . 5 came", "in 2019. 5 came"),
        ("<unk> & <b>", "<unk> & <b>"),
        ("50% & $5_a", "50% & $5_a"),
        ("= very exciting", "= very exciting"),
        ("- great film", "- great film"),
        (" \u2028\0", "(no response)"),
    ],
)
def test_disguised_text_still_reads_well(said, shown):
    assert disguise(said) == shown


def test_only_what_a_spreadsheet_would_change_is_guarded():
    risky = [
        "= very",
        "- great",
        "+1",
        "@you",
        "8.6/10",
        "007",
        "1-feb",
        "may 5",
        "true",
        "1e5",
        "'tis",
    ]
    assert all(inert(text) == f"'{text}" for text in risky)
    assert all(inert(text) == text for text in ["wasn’t amélie", "may i?", "5 stars", "a = b", ""])
    assert inert(text := "1 may" * 5000 + "x y") == text


def test_filled_sheets_are_never_overwritten(cli):
    good_and_bad()
    assert cli("human export -o sheets").status == cli("human export -o sheets").status == 0
    assert "never overwritten" in cli("human export -o sheets --seed 2").mistake
    fill(by_quality)
    before = sheets()
    assert "annotator-1.csv has been filled in" in cli("human export -o sheets").mistake
    assert sheets() == before
    assert len(list(Path("runs/studies").iterdir())) == 1


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("--annotators 2 --ratings-per-item 3", "need as many annotators"),
        ("--items 0", "--items must be at least 1"),
        ("--model alhpa", "did you mean 'alpha'"),
        ("--pairs --model alpha", "nothing to compare"),
        ("-o .", "holds the store"),
        ("--annotators 100000", "over the limit"),
    ],
)
def test_mistakes(cli, more, said):
    good_and_bad()
    folder = "" if more.startswith("-o") else "-o sheets"
    assert said in cli(f"human export {folder} {more}").mistake


@pytest.mark.parametrize(
    ("rubric", "said"),
    [
        ("[criteria.a]\nscale = [1]", "criteria.a.scale"),
        ("[criteria.a]\nscale = ['low', 'high']", "criteria.a.scale"),
        ("[criteria.item]\nscale = [1, 2]", "cannot head a column"),
        ("[criteria.'=a']\nscale = [1, 2]", "cannot head a column"),
        ("[criteria.a]\nscales = [1, 2]", "criteria.a.scale"),
        ("[criteria", "not valid TOML"),
    ],
)
def test_a_bad_rubric(cli, rubric, said):
    Path("rubric.toml").write_text(rubric)
    assert said in cli("human export -o sheets --rubric rubric.toml").mistake


def test_a_pipeline_is_shown_with_the_passage_that_it_read_and_the_reference_with_the_gold():
    harness.run("demo_multidoc", models=["extract"], metrics=["f1", "mrr"], floors=False)
    assert not harness.export_sheets("sheets", models=["extract"], reference=True).notes
    (study,) = load_studies(store := Store.existing(Path("runs")))
    split = harness.load_suite("demo_multidoc").split("test")
    gold = {each.id: each.grounding.sources[0] for each in split.examples}
    rows = read_predictions(store.stage(study.systems["extract"]).folder)
    read = {"reference": gold, "extract": {row["id"]: row["passages"][0] for row in rows}}
    assert read["extract"] != gold
    for row in sheets()[0]:
        for system in study.shown(row["item"])[0].systems:
            passage = split.collection[read[system][study.items[row["item"]].example]]
            assert row["document"].split() == ["[1]", *passage.text.split()]
