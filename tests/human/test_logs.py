"""Sheets for an assistant's logs."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import harness
from harness.metrics.disguise import disguise_answer
from tests.studies import add_logs, fill, means, read_sheet
from tests.support import write_rows

HOURS, PRICE, PARKING = "It opens at 9.", "It costs $5.", "Parking is free."


def exported(**options):
    handout = harness.export_sheets("sheets", annotators=1, **options)
    return handout, read_sheet("sheets/annotator-1.csv")


def contexts(row):
    return dict(re.findall(r"\[(\d+)\] (.*)", row["document"]))


def test_the_same_words_from_other_contexts_are_another_item():
    add_logs(right=[("At 9.", [HOURS])] * 3, wrong=[("At 9.", [PRICE])] * 3)
    assert exported(rubric="faithfulness")[0].items == 6
    fill(lambda _, row: {"faithfulness": 4 if HOURS in row["document"] else 1})
    assert means(harness.import_sheets("sheets")) == {"right": [4], "wrong": [1]}


def test_ids_ranks_and_the_style_of_markers_leave_no_trace():
    named = [{"id": "faq-7", "text": PRICE}, {"id": "faq-2", "text": f" {HOURS}\n"}]
    add_logs(
        old=[("At 9 [1], for $5 [2].", [HOURS, PRICE])] * 8,
        new=[("At **9** [faq-2], for $5【Source 1】.", named)] * 8,
    )
    handout, rows = exported()
    assert (handout.items, handout.notes) == (8, [])
    assert len({row["document"] for row in rows}) == 2
    for row in rows:
        cited = re.fullmatch(r"at 9 \[(\d)\], for \$5 \[(\d)\]\.", row["response"]).groups()
        assert [contexts(row)[number] for number in cited] == [HOURS, PRICE]
    assert "faq-" not in Path("sheets/annotator-1.html").read_text()


def test_a_citation_of_nothing_stays_one():
    add_logs(only=[("At 9 [2], or so [3].", [HOURS, HOURS])])
    (row,) = exported()[1]
    assert (row["response"], row["document"]) == ("at 9 [1], or so [3].", f"[1] {HOURS}")


def test_a_pair_shows_what_each_side_read_and_what_is_not_blind_is_said():
    add_logs(old=[("At 9.", [HOURS])], new=[("At 9.", [])], mute=[("At 9.", None)])
    handout, rows = exported(pairs=True)
    sides = {frozenset(row["document"].split("\n\n")[1::2]) for row in rows}
    assert set().union(*sides) == {f"[1] {HOURS}", "(no contexts)", "(not recorded)"}
    assert len(sides) == 3
    assert "(mute: not recorded; new: 0; old: 1)" in handout.notes[0]


def test_the_reference_hides_behind_a_systems_contexts_or_is_shown_by_the_rubric(cli):
    add_logs("Nine.", only=[("At 9.", [HOURS, PARKING])])
    handout, rows = exported(reference=True)
    assert [list(contexts(row).values()) for row in rows] == [[HOURS, PARKING]] * 2
    assert "need not support it" in handout.notes[0]
    assert cli("human export -o other --rubric correctness").status == 0
    assert read_sheet("other/annotator-1.csv")[0]["document"].startswith(
        "Reference answer:\n\nNine."
    )
    assert "cannot hide it" in cli("human export -o x --rubric correctness --reference").mistake


def test_rows_that_lack_what_a_study_needs(cli):
    add_logs(only=[("At 9.", [HOURS])])
    assert "needs references" in cli("human export -o sheets --reference").mistake
    shutil.rmtree("runs")
    harness.score([write_rows("plain.jsonl", [{"prediction": "At 9.", "reference": "Nine."}])])
    assert "no dialogues" in cli("human export -o sheets").mistake
    assert exported(rubric="correctness")[1][0]["document"] == "Nine."


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("## Steps\n\n* Open **Setup > Wi-Fi** .\n• Go", "steps\n- open setup > wi-fi.\n- go"),
        ("It’s -5 at www.example.com/a_b, e.g.", "it's -5 at www.example.com/a_b, e.g."),
        ("Run `A  **b**` or\n```\nif X:\n  y\n```", "run `A  **b**` or\n```\nif X:\n  y\n```"),
        (" \n\0", "(no response)"),
    ],
)
def test_an_answer_keeps_its_lists_addresses_and_code(said, shown):
    assert disguise_answer(said) == shown


@given(st.text("aB1 \n.,-[]#é", max_size=30))
def test_an_answer_loses_no_word(text):
    words = re.findall(r"\w+", text.lower())
    assert re.findall(r"\w+", disguise_answer(text)) == words or not text.strip("# \n")
