"""A suite from the user's own code."""

import re

import pytest

from harness.store.selection import StoredResults
from tests.suites.folders import scores
from tests.support import write_code

RUN = "run --suite {}.py:SUITE --model {} --no-floors"


def write_suite(name, context, references="('nine',)"):
    """Its conversations have no turns: only the examples do."""
    write_code(
        f"{name}.py",
        f"""
        from harness.records import *
        from harness.split import Split
        from harness.suites.suite import Dataset, Suite

        def split():
            examples = [Example({context}, {references}, str(n)) for n in range(2)]
            return Split("test", tuple(Conversation(e.conversation, (), (e,)) for e in examples))

        SUITE = Suite("Mine", lambda path: Dataset({{"test": split}}), ("em",), (), ())
        """,
    )


def test_changed_questions_are_answered_again(cli):
    for name, question, wanted in (("first", "nine", 100), ("second", "ten", 0)):
        write_suite(name, f"Context(str(n), (Turn('user', '{question}'),), 'bot')")
        assert scores(cli, RUN.format(name, "echo")) == {"em": wanted}
        assert StoredResults.open("runs").examples.examples[0].context.turns[0].text == question


def test_documents_that_share_an_id_are_all_in_the_fingerprint(cli):
    for name, texts, wanted in (("third", ["nine", "nine"], 100), ("fourth", ["ten", "nine"], 50)):
        write_suite(name, f"Context(str(n), (), 'bot', Document('d', '', {texts}[n]))")
        assert scores(cli, RUN.format(name, "extract")) == {"em": wanted}
        stored = StoredResults.open("runs").examples
        assert [each.context.document.text for each in stored.examples] == texts
        assert stored.fingerprint == StoredResults.open("runs").results[0].evaluation.fingerprint


def test_passages_that_a_suite_hands_over_are_in_the_fingerprint(cli):
    found = set()
    for name in ("fifth", "sixth"):
        hits = f"(Hit(Passage(0, 'd', '{name}', 0, ())),)"
        write_suite(name, f"Context(str(n), (), 'bot', retrieved={hits})")
        found.add(cli(RUN.format(name, "echo"), "--json").json["fingerprint"])
        assert (
            StoredResults.open("runs").examples.examples[0].context.retrieved[0].passage.text
            == name
        )
    assert len(found) == 2


@pytest.mark.parametrize(
    ("name", "parts", "said"),
    [
        ("ids", ["Context('x', (), 'bot')"], "several examples with the id 'x'"),
        ("text", ["Context(str(n), (), 'bot')", "'nine'"], "references are a text"),
        (
            "pools",
            ["Context(str(n), (), '', None, Collection((Passage(0, '', str(n), 0, ()),), ''))"],
            "the same collection",
        ),
    ],
)
def test_what_could_not_be_scored_rightly_is_refused(cli, name, parts, said):
    write_suite(name, *parts)
    assert said in cli(RUN.format(name, "echo")).mistake


@pytest.mark.parametrize(
    ("suite", "released"), [("demo", "a0bf2e88ab8e0e00"), ("demo_multidoc", "7411e178a00616cc")]
)
def test_built_in_suites_keep_the_fingerprints_of_their_stored_results(cli, suite, released):
    assert (
        cli(f"data stats --suite {suite} --json").json["splits"]["test"]["fingerprint"] == released
    )


OWN_PROTOCOL = """
    from harness import *

    TEXTS = ["red apples", "green pears", "blue plums"]
    POOL = collect(Passage(n, f"d{n}", text, 0, ((0, len(text)),)) for n, text in enumerate(TEXTS))

    def talk(n, question, references, gold):
        context = Context(str(n), (Turn("user", question),), "bot", collection=POOL)
        grounding = Grounding(question, passages=gold) if gold else None
        labels = (("tier", "paid" if n % 2 else "free"),)
        return Conversation(str(n), (), (Example(context, references, str(n), labels, grounding),))

    ROWS = [
        ("pears", ("pears",), (0, 1)),
        ("plums", (), (2, 1)),
        ("apples", ("no",), (2,)),
        ("thanks", ("thanks",), ()),
    ]
    test = Split("test", tuple(talk(n, *row) for n, row in enumerate(ROWS)))
    SUITE = Suite(
        "Fruit",
        lambda path: Dataset({"test": lambda: test}),
        metrics=("f1", "em", "recall@1"),
        slices=("tier",),
        headline="em",
        headline_slice="tier",
    )
"""


def test_an_example_may_lack_a_reference_and_have_any_number_of_gold_passages(cli):
    write_code("fruit.py", OWN_PROTOCOL)
    echo, bm25 = cli(RUN.format("fruit", "echo"), "--model", "bm25", "--json").json["systems"]
    for found in (echo["scores"]["em"], bm25["scores"]["recall@1"]):
        assert (found["value"], found["examples"]) == (pytest.approx(200 / 3), 3)


def test_a_suite_chooses_its_headline_metric_and_slices(cli, open_page):
    write_code("orchard.py", OWN_PROTOCOL)
    assert "paid" in cli(RUN.format("orchard", "echo")).out
    answer = open_page("runs/report.html").inner_text(".verdict")
    assert re.search(r"\bem\b", answer)
    assert "f1" not in answer
