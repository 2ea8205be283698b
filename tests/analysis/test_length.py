"""BLEU's brevity penalty, and the leads that come from length."""

import random

import pytest
import sacrebleu

import harness
from harness.report.length import brevity_table, length_sentences
from tests.support import write_rows

WORDS = [f"w{number}" for number in range(2000)]
METRICS = ["bleu-2", "f1", "meteor", "rouge-l"]


def system(name, accuracy, shortest, longest):
    """Each of its words is the reference's with this chance. A reference has 20."""
    same, own, rows = random.Random(0), random.Random(name), []
    for number in range(300):
        reference = same.sample(WORDS, 20)
        said = [
            reference[place] if place < 20 and own.random() < accuracy else own.choice(WORDS)
            for place in range(own.randint(shortest, longest))
        ]
        rows.append({"id": number, "prediction": " ".join(said), "reference": " ".join(reference)})
    return write_rows(f"{name}.jsonl", rows)


def from_length(*files):
    result = harness.score(files, metrics=METRICS)
    return {gap.metric for gap in result.comparisons if gap.from_length}


def test_the_penalty_and_the_ratio_are_sacrebleus():
    pairs = [("the cat sat", "the cat sat on the mat"), ("a dog", "a dog ran .")]
    rows = [{"prediction": said, "reference": wanted} for said, wanted in pairs]
    result = harness.score(write_rows("a.jsonl", rows), metrics=["sacrebleu", "bleu-1", "f1"])
    theirs = sacrebleu.corpus_bleu([said for said, _ in pairs], [[wanted for _, wanted in pairs]])
    scores = result.to_dict()["systems"][0]["scores"]
    for name in ("sacrebleu", "bleu-1"):
        assert scores[name]["brevity_penalty"] == pytest.approx(theirs.bp)
        assert scores[name]["length_ratio"] == pytest.approx(theirs.ratio)
    assert scores["f1"]["brevity_penalty"] is None
    assert brevity_table(result).rows == [["a", "0.50", "0.37"]]


def test_empty_outputs_have_a_penalty_of_0():
    rows = [{"prediction": "", "reference": "a dog ran"}] * 2
    (found,) = harness.score(write_rows("a.jsonl", rows), metrics="bleu-1").systems
    assert found.scores["bleu-1"].brevity_penalty == sacrebleu.corpus_bleu([""], [["a"]]).bp == 0


def test_a_lead_from_saying_more_is_named(cli):
    files = system("long", 0.5, 8, 24), system("short", 0.55, 3, 12)
    assert from_length(*files) == set(METRICS)
    result = harness.score(files, metrics=METRICS)
    first, rest = length_sentences(result)
    assert first.startswith("The lead of long over short on f1 comes mostly from length: its outp")
    assert rest.endswith("long over short on bleu-2, meteor, rouge-l.")
    printed = " ".join(cli("compare long short --metric bleu-2").out.split())
    assert "The lead of long over short on bleu-2 comes mostly from length" in printed
    penalties = (f"{each.scores['bleu-2'].brevity_penalty:.2f}" for each in result.systems)
    assert f"brevity penalty {' '.join(penalties)}" in printed


def test_so_is_a_lead_from_saying_less():
    assert {"bleu-2", "f1"} <= from_length(
        system("fit", 0.5, 16, 24), system("wordy", 0.55, 20, 50)
    )


@pytest.mark.parametrize(
    "rival",
    [(0.3, 8, 24), (0.1, 6, 18), (0.1, 16, 40)],
    ids=["alike in length", "shorter and worse", "longer and worse"],
)
def test_a_lead_from_better_words_is_not(rival):
    assert not from_length(system("good", 0.7, 8, 24), system("bad", *rival))


def test_nor_is_that_of_a_system_which_is_short_only_where_it_gives_up():
    """Where the two are alike in length they are alike in score, but length is not the cause."""
    same, files = random.Random(0), {"answers": [], "declines": []}
    for number in range(300):
        reference = " ".join(same.sample(WORDS, 12))
        said = {"answers": reference if number % 2 else "no idea", "declines": "not known"}
        for name, rows in files.items():
            rows.append({"id": number, "prediction": said[name], "reference": reference})
    assert not from_length(*(write_rows(f"{name}.jsonl", rows) for name, rows in files.items()))
