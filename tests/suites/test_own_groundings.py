"""Which passages are gold in a user's own suite."""

import random
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from harness.records import Passage
from harness.split import collect
from harness.suites import passage_search
from harness.suites.library import Library
from harness.suites.own.documents import _source, cut_by_section
from harness.suites.own.prose import TextBlock
from harness.suites.own.quotes import Quotes
from tests.suites.folders import exchange, exported, notes, scores, write_suite
from tests.support import write_rows

PETS = {"pets.md": "## Cats\nYes.\n## Birds\nYes.\n## Dogs\nI cannot say no."}
SCORE = "score mine.jsonl --suite mine"


def answer(cli, *fields):
    rows = zip(exported(cli), fields, strict=True)
    write_rows("mine.jsonl", [{"id": e["id"], "prediction": e["reference"]} | f for e, f in rows])


@pytest.mark.parametrize("none", [None, "", []])
def test_a_turn_that_rests_on_nothing_is_no_query(cli, none):
    talks = [
        exchange("a", "Dogs?", "I cannot say no.", grounding="I cannot say no."),
        exchange("b", "Fish?", "Sorry, I cannot say.", grounding=none),
        exchange("c", "Thanks", "Goodbye!", grounding=none),
    ]
    write_suite(PETS, talks)
    nothing = {"passages": [], "grounding": ""}
    answer(cli, {"passages": [2], "grounding": "I cannot say no."}, nothing, nothing)
    metrics = "recall@1", "doc-recall@1", "mrr", "grounding-em", "doc-bleu"
    assert scores(cli, SCORE, *metrics) == dict.fromkeys(metrics, 100)
    assert scores(cli, SCORE, "knowledge-f1")["knowledge-f1"] > 75
    assert "over the 1 of 3 examples" in notes(cli, SCORE)
    signature = cli(f"{SCORE} --json").json["systems"][0]["scores"]["mrr"]["signature"]
    assert signature.endswith("|v1|examples:some")
    assert cli("export trec mine -o run.trec --qrels qrels").status == 0
    assert Path("qrels").read_text() == "a_1 0 2 1\n"


def test_a_suite_with_nothing_to_retrieve_still_runs(cli):
    write_suite(PETS, [exchange("a", "Thanks", "Goodbye!", grounding=None)])
    assert "f1" in scores(cli, "run --suite mine --model extract")


def test_guessed_groundings_are_counted_and_scored_apart(cli):
    talks = [
        exchange("a", "Dogs?", "Fine.", grounding="I cannot say no."),
        exchange("b", "Fish?", "Sorry, I cannot say."),
        exchange("c", "Thanks", "Goodbye!"),
    ]
    write_suite(PETS, talks)
    answer(cli, {"passages": [2]}, {"passages": []}, {"passages": []})
    said = notes(cli, SCORE)
    assert "1 responses have no grounding, so theirs were derived" in said
    assert "1 responses have no grounding, and get none" in said
    slices = cli(f"{SCORE} --json").json["systems"][0]["slices"]
    assert slices["grounding"]["given"]["scores"]["recall@1"]["value"] == 100


@pytest.mark.parametrize("documents", [PETS, {"a.md": "# Cats\nYes.", "b.md": "# Birds\nYes."}])
def test_every_passage_with_the_quote_is_gold(cli, documents):
    write_suite(documents, [exchange("a", "Birds?", "Yes.", grounding="Yes.")])
    assert exported(cli)[0]["gold_passages"] == [0, 1]
    found = scores(cli, "run --suite mine --model bm25", "recall@1", "doc-recall@1")
    assert found == {"recall@1": 100, "doc-recall@1": 100}
    assert "1 groundings are in several passages" in notes(cli, "data stats --suite mine")
    write_rows("mine.jsonl", [{"id": "a_1", "prediction": "Birds"}])
    assert scores(cli, SCORE, "doc-bleu") == {"doc-bleu": 100}


def test_a_quote_that_is_everywhere_is_narrowed_by_the_dialogue(cli):
    page = "".join(f"## Pet{n}\nYes.\n" for n in range(200))
    write_suite({"pets.md": page}, [exchange("a", "Pet150?", "Yes.", grounding="Yes.")])
    gold = exported(cli)[0]["gold_passages"]
    assert 150 in gold
    assert len(gold) <= 50


@pytest.mark.parametrize(
    ("page", "quote"),
    [
        ("## A\nIt is 15 euros.\n## B\nIt is 5 euros.", "5 euros"),
        ("## A\nIt is 2.5 euros.\n## B\nIt is 5 euros.", "5 euros"),
        ("## Refunds\nAsk us.\n## B\nRefunds are free.", "Refunds"),
        ("## A\nAsk us.\n## B\nRefunds are free.", "funds are fr"),
    ],
)
def test_a_quote_is_found_as_words_of_the_text_first(cli, page, quote):
    write_suite({"a.md": page}, [exchange("a", "?", "So.", grounding=quote)])
    assert exported(cli)[0]["gold_passages"] == [1]
    answer(cli, {"grounding": quote})
    assert scores(cli, SCORE, "grounding-em") == {"grounding-em": 100}


def test_groundings_of_a_single_document_suite_are_said_to_be_unused(cli):
    write_suite(PETS, [exchange("a", "Birds?", "Yes.", grounding="Yes.", document="pets")])
    assert "1 groundings are not scored" in notes(cli, "data stats --suite mine")


@given(
    st.lists(st.text("ab", min_size=1, max_size=30), min_size=1, max_size=4),
    st.lists(st.text("ab", min_size=1, max_size=14), min_size=1, max_size=8),
)
def test_one_pass_finds_what_searching_each_document_finds(texts, quoted):
    sources = [_source(str(n), None, [TextBlock(text)], 150) for n, text in enumerate(texts)]
    quotes = Quotes(Library(sources, cut_by_section), quoted)
    for quote in quoted:
        for source in sources:
            assert bool(quotes.grounding(quote, "", source.id)) == (quote in source.text)


def test_the_search_of_a_large_collection_gives_its_shortlist_exact_scores(monkeypatch):
    rng, words = random.Random(0), [f"w{n}" for n in range(40)]
    texts = [" ".join(rng.choices(words, k=rng.randint(5, 40))) for _ in range(90)]
    search = passage_search.PassageSearch(
        collect(Passage(n, "d", text, 0, ()) for n, text in enumerate(texts))
    )
    queries = [(" ".join(rng.choices(words, k=8)), range(n, 90)) for n in range(20)]
    exact = [search.top(query, 3, among) for query, among in queries]
    monkeypatch.setattr(passage_search, "_MOST_SCORED", 0)
    assert [search.top(query, 3, among) for query, among in queries] == exact
    assert search.top("unknown", 3, range(90)) == []
