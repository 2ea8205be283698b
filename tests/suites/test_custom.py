"""A suite from the user's own code."""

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
