"""An assistant's logs are scored as they are, and two versions' logs are paired rightly."""

import csv
import json
import random
import re
from pathlib import Path

import pytest

import harness
from harness.records import Chunk
from harness.store.outputs import read_predictions
from harness.store.selection import StoredResults
from harness.userfiles.predictions import PredictionFile
from tests.support import values, write_rows
from tests.test_docs import blocks

FACTS = [
    ("When does it open?", "It opens at nine.", ['It\'s open from nine, "sharp".', "Shut at six."]),
    ("Where is it?", "In Leeds.", ["The shop is in Leeds,\nby the river."]),
    ("Who owns it?", "I do not know.", []),
]
LOG = [{"question": q, "prediction": a, "contexts": c, "reference": a} for q, a, c in FACTS]


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def stored(*files, **options):
    """The examples, and each file's stored rows."""
    harness.score(files, **{"metrics": ["avg-len"]} | options)
    found = StoredResults.open("runs")
    folders = (
        found.store.stage(each.output).folder for each in found.results if not each.info.floor
    )
    return found.examples, *map(read_predictions, folders)


def write_csv(name, rows):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


def as_ragas(write):
    return [
        {"user_input": q, "retrieved_contexts": write(c), "response": a, "reference": a}
        for q, a, c in FACTS
    ]


FORMS = {
    "ragas.jsonl": as_ragas(list),
    "pandas.csv": [{"": n} | row for n, row in enumerate(as_ragas(repr))],
    "numpy.csv": as_ragas(lambda texts: "[" + "\n ".join(map(repr, texts)) + "]"),
    "objects.csv": as_ragas(lambda texts: repr([{"Text": each} for each in texts])),
    "old.jsonl": [
        {"question": q, "answer": a, "contexts": c, "ground_truth": a} for q, a, c in FACTS
    ],
    "words.csv": [{n.replace("_", " ").title(): row[n] for n in row} for row in as_ragas(repr)],
    "reversed.jsonl": LOG[::-1],
    "omitted.jsonl": [{name: cell for name, cell in row.items() if cell} for row in LOG],
    "openai.jsonl": [
        {
            "messages": [{"role": "system", "content": "Hi"}, *chat(q, a)],
            "contexts": c,
            "reference": a,
        }
        for q, a, c in FACTS
    ],
    "sharegpt.jsonl": [
        {
            "conversations": [
                {"from": "human", "value": q},
                {"from": "gpt", "value": a, "contexts": c, "reference": a},
            ]
        }
        for q, a, c in FACTS
    ],
}


@pytest.mark.parametrize("name", FORMS)
def test_every_format_stores_the_same(name):
    examples, rows = stored(write_rows("log.jsonl", LOG))
    write = write_csv if name.endswith(".csv") else write_rows
    again, first, second = stored(write(name, FORMS[name]))
    assert again.fingerprint == examples.fingerprint
    assert first == second == rows
    read = {
        e.context.turns[0].text: r["contexts"] for e, r in zip(again.examples, rows, strict=True)
    }
    assert read["Where is it?"] == [{"text": "The shop is in Leeds,\nby the river.", "id": None}]
    assert read["Who owns it?"] == []


def test_a_metric_covers_the_rows_that_have_a_reference():
    rows = [LOG[0], LOG[1] | {"reference": None}, {"question": "Why?", "prediction": "No."}]
    assert values(harness.score(write_rows("a.jsonl", rows), metrics="f1").systems[-1]) == {
        "f1": 100
    }


def test_a_table_has_answerable_labels_latency_and_ids():
    row = {"id": "7", "question": "Who?", "answer": "Me.", "answerable": "FALSE", "latency_ms": 250}
    row |= {"usage": repr({"prompt_tokens": 9, "completion_tokens": 2})}
    row |= {"labels.team": "sales", "contexts": json.dumps([{"id": 12, "text": "Ann"}])}
    examples, (kept,) = stored(write_csv("a.csv", [row]))
    assert (examples.examples[0].answerable, kept["seconds"]) == (False, 0.25)
    assert kept["tokens"] == {"prompt": 9, "completion": 2}
    assert kept["contexts"] == [{"text": "Ann", "id": "12"}]
    assert list(harness.score("a.csv", metrics="avg-len").systems[-1].slices["team"]) == ["sales"]


def test_a_document_is_the_one_context():
    write_rows("a.jsonl", [{"id": "1", "question": "Who?", "prediction": "Ann", "document": "Ann"}])
    sheet = PredictionFile.read(Path("a.jsonl"), "prediction")
    assert sheet.exchanges["1"].contexts == (Chunk("Ann"),)
    assert values(harness.score("a.jsonl", metrics="knowledge-f1").systems[-1]) == {
        "knowledge-f1": 100
    }


@pytest.mark.parametrize("ids", [None, "same", "traces"])
def test_shuffled_versions_are_paired_by_what_was_asked(ids):
    rng = random.Random(0)
    for name in ("base", "new"):
        rows = [
            {"question": f"Q{n % 30}?", "prediction": f"A{n}", "reference": f"A{n}"}
            | {"contexts": [name]}
            | ({"id": f"{name * (ids == 'traces')}{n}"} if ids else {})
            for n in rng.sample(range(40), 40)
        ]
        write_rows(f"{name}.jsonl", rows)
    changes = harness.compare_systems("base.jsonl", "new.jsonl", metrics="em")
    assert [each.scores["em"].value for each in changes.systems] == [100, 100]
    examples, base, new = stored("base.jsonl", "new.jsonl")
    assert (base[0]["contexts"][0]["text"], new[0]["contexts"][0]["text"]) == ("base", "new")
    assert len(examples.conversations) == 30


def test_one_version_may_lack_the_references():
    write_rows("new.jsonl", [{"question": q, "prediction": a} for q, a, _ in FACTS[::-1]])
    changes = harness.compare_systems("new.jsonl", write_rows("base.jsonl", LOG), metrics="em")
    assert [each.scores["em"].value for each in changes.systems] == [100, 100]


def numbered(rows):
    return [row | {"id": n} for n, row in enumerate(rows)]


def asking(*pairs):
    return [{"question": q, "prediction": "x"} | ({"reference": r} if r else {}) for q, r in pairs]


@pytest.mark.parametrize(
    ("base", "new", "message"),
    [
        (LOG, LOG[1:], "lacks questions of base.jsonl: 'When does it open?'"),
        (*[[{"prediction": "a", "contexts": []}]] * 2, "nothing but their order"),
        (LOG, [{"question": q, "reply": a, "contexts": c} for q, a, c in FACTS], "no prediction"),
        (LOG[1:], LOG, "has questions that are not in base.jsonl"),
        (numbered(LOG), numbered(LOG[::-1]), "the user says something else"),
        (LOG, [LOG[0] | {"reference": "Ten."}, *LOG[1:]], "differ in the reference"),
        ([LOG[0] | {"answerable": True}], [LOG[0] | {"answerable": False}], "`answerable`"),
        (
            asking(("Why?", "a"), ("Why?", "b"), ("Who?", "c")),
            asking(("Who?", ""), ("Why?", ""), ("Why?", "")),
            "nothing tells which row",
        ),
        (
            [{"messages": chat("a", "b", "c", "d")}],
            [{"messages": chat("z", "b", "c", "d")}],
            "lacks",
        ),
    ],
)
def test_logs_that_cannot_be_paired_are_refused(cli, base, new, message):
    write_rows("base.jsonl", base), write_rows("new.jsonl", new)
    assert message in cli("compare base.jsonl new.jsonl --metric avg-len").mistake


def test_earlier_answers_that_differ_are_no_ones_history():
    for name in ("base", "new"):
        write_rows(f"{name}.jsonl", [{"messages": chat("Hi", "Hello", "Who?", name, "Why?", "So")}])
    examples, _, new = stored("base.jsonl", "new.jsonl")
    assert sorted(row["prediction"] for row in new) == ["Hello", "So", "new"]
    longest = max((each.context.turns for each in examples.examples), key=len)
    assert [turn.text for turn in longest] == ["Hi", "Hello", "Who?", "Why?"]
    assert len(examples.conversations) == 1


def test_an_answer_that_later_rows_repeat_counts_once():
    rows = [{"messages": chat("a", "b")}, {"messages": chat("a", "b", "c", "d")}]
    examples, kept = stored(write_rows("a.jsonl", rows))
    assert sorted(row["prediction"] for row in kept) == ["b", "d"]
    assert len(examples.conversations) == 1


def test_history_and_tool_calls_are_not_scored_but_an_empty_answer_is():
    messages = chat("a", "b", "c", None, "e", "")
    messages[1]["history_only"], messages[3]["tool_calls"] = True, [{"id": "1"}]
    _, kept = stored(write_rows("a.jsonl", [{"messages": messages}]))
    assert [row["prediction"] for row in kept] == [""]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answerable": "maybe"}, "answerable is 'maybe', not true or false"),
        ({"contexts": [{"id": "a", "body": "x"}]}, "context 1 has no text"),
        ({"contexts": "['cut sho"}, "is cut short"),
        ({"contexts": "[‘a’, ‘b’]"}, "curly quotes"),
        ({"seconds": "1,5"}, "not a number"),
        ({"question": ""}, "has no question, and other rows have one"),
        ({"messages": chat("When does it open?", "Never.")}, "end with another"),
    ],
)
def test_a_bad_field_is_named(cli, change, message):
    write_rows("a.jsonl", [LOG[0] | change, *LOG[1:]])
    assert message in cli("score a.jsonl").mistake


def test_ids_choose_the_examples_of_run_and_compare(cli):
    examples = harness.load_suite("demo").split("test").examples
    Path("ids.txt").write_text("".join(f"{each.id}\n" for each in examples[:40:2]))
    ran = cli("run --suite demo --model echo --metric f1 --ids ids.txt --no-floors --json").json
    assert ran["systems"][0]["examples"] == 20
    assert "--model echo --ids IDS" in Path("runs/report.html").read_text("utf-8")
    write_rows("all.jsonl", [{"id": e.id, "prediction": e.references[0]} for e in examples])
    found = cli("compare echo all.jsonl --suite demo --metric f1 --ids ids.txt --json").json
    assert (found["examples"], found["systems"][1]["scores"]["f1"]["value"]) == (20, 100)
    write_rows("base.jsonl", numbered(LOG)), write_rows("new.jsonl", numbered(LOG)[1:])
    Path("ids.txt").write_text("2\n1\n")
    assert (
        cli("compare base.jsonl new.jsonl --metric f1 --ids ids.txt --json").json["examples"] == 2
    )


def test_sessions_are_the_unit_of_resampling_and_unscored_turns_are_noted():
    rows = [row | {"session_id": "s"} for row in LOG]
    assert [talk.id for talk in stored(write_rows("a.jsonl", rows))[0].conversations] == ["s"]
    rows = [{"messages": chat("a", "b", "c", "d"), "seconds": 1}, {"messages": chat("e", "f", "g")}]
    said = " ".join(harness.score(write_rows("b.jsonl", rows), metrics="avg-len").notes)
    assert "Only each row's last answer" in said
    assert "has no answer, and is not scored, in: 'b.jsonl, line 2'" in said


def test_the_manuals_example(cli):
    (script, *_) = blocks("logs.md", "sh")
    for name, body in re.findall(r"cat > (\S+) <<'END'\n(.*?)END", script, re.S):
        Path(name).write_text(body)
    found = cli("compare main.jsonl branch.jsonl --metric answerability --json").json
    assert [each["scores"]["answerability"]["value"] for each in found["systems"]] == [100, 50]


def test_ids_that_never_meet_the_golds_are_noted():
    row = {"question": "Q", "answer": "A", "context_ids": ["d1.md"], "gold_passages": "d1"}
    said = harness.score(write_rows("a.jsonl", [row]), metrics="recall@1").notes
    assert any("different kinds: 'd1.md', 'd1'" in each for each in said)
