import json
import random
from itertools import combinations, pairwise
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import harness
from harness.records import Conversation, Turn
from harness.suites.near_duplicates import NearDuplicates, word_pairs
from harness.suites.own.documents import _source, cut_by_section
from harness.suites.own.prose import markdown_blocks
from harness.systems.selection import SYSTEMS
from tests.support import values, write_rows

GUIDE = """---
title: Boats
---
Boats leave **hourly**. See [the map](http://example.com) or ask <your guide>.

## Fares
- Adults pay five euros
- Dogs go free

| Day | Last boat |
|---|---|
| Monday | ten |

### Refunds
```
# not a heading
```
"""
WORDS = [
    "red",
    "blue",
    "green",
    "tall",
    "short",
    "quick",
    "slow",
    "lamp",
    "boat",
    "tram",
    "dog",
    "cat",
    "fish",
    "rain",
    "sun",
    "hill",
]


def write(name, text, **options):
    (path := Path("mine", name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, **{"encoding": "utf-8", "newline": ""} | options)


def talk(name, *texts, **fields):
    roles = ["user", "assistant"] * len(texts)
    return {
        "id": name,
        "messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)],
        **fields,
    }


def chatter(number, **fields):
    words = random.Random(number).choices(WORDS, k=20)
    return talk(
        f"t{number}", " ".join(words[:10]), f"Dogs go free {' '.join(words[10:])}", **fields
    )


@pytest.fixture(autouse=True)
def _documents(_own_folder):
    write("documents/travel/boats.md", GUIDE)
    write("documents/trams.txt", "Trams run all night.\n\nThey stop at the square.")
    write("documents/more.jsonl", json.dumps({"id": 7, "title": "Buses", "text": "Buses are red."}))


def load(**files):
    for name, rows in files.items():
        write_rows(f"mine/{name}.jsonl", rows)
    return harness.load_suite("mine")


def ids(data):
    return {name: [each.id for each in data.split(name).conversations] for name in data.builders}


def test_markdown_is_cut_under_its_headings():
    collection = load(test=[chatter(0)]).split("test").collection
    assert [(each.document, each.text) for each in collection] == [
        ("7", "Buses // Buses are red."),
        ("trams", "trams // Trams run all night. They stop at the square."),
        ("travel/boats", "Boats // Boats leave hourly. See the map or ask <your guide>."),
        (
            "travel/boats",
            "Boats / Fares // Adults pay five euros Dogs go free Day | Last boat Monday | ten",
        ),
        ("travel/boats", "Boats / Fares / Refunds // # not a heading"),
    ]


@given(
    st.lists(
        st.sampled_from(["# A\n", "## B c\n", "word ", "End. ", "\n\n", "字" * 90, "x" * 300]),
        max_size=60,
    ),
    st.integers(10, 40),
)
def test_no_text_is_lost_and_no_passage_is_too_long(parts, most):
    if not (blocks := markdown_blocks("".join(parts))):
        return
    source = _source("d", None, blocks, most)
    assert all(source.text[each.start : each.end] == each.text for each in source.phrases.values())
    bodies = [each.text[each.body :] for each in cut_by_section(source)]
    assert all(len(body.split()) <= 2 * most and len(body) <= 18 * most for body in bodies)
    kept = iter("".join(bodies))
    assert all(
        c in kept for block in blocks if not block.level for c in block.text.replace(" ", "")
    )


def test_named_documents_make_a_single_document_suite():
    row = talk(
        "a",
        "Hi",
        "Hello.",
        "When?",
        "All night.",
        "Thanks",
        document="Boats.MD",
        labels={"vip": True},
    )
    row["messages"][3] |= {"document": "documents/trams.txt", "references": ["At night."]}
    row["messages"].insert(0, {"role": "System", "content": "Be nice."})
    data = load(test=[row])
    first, second = data.split("test").examples
    assert (first.id, first.context.document.id, first.labels) == (
        "a_2",
        "travel/boats",
        (("vip", "true"),),
    )
    assert (second.context.document.id, second.references) == ("trams", ("All night.", "At night."))
    assert second.context.collection is None
    assert "1 were left out" in data.notes[0]


def test_with_retrieval_a_named_document_is_only_a_label():
    write("suite.toml", "Retrieval = true")
    row = talk(
        "a", "Dogs?", "Trams run all night, and dogs go free.", "Price?", "Five.", document="boats"
    )
    row["messages"][3]["grounding"] = "pay five"
    guessed, quoted = load(test=[row]).split("test").examples
    assert (guessed.grounding.document, guessed.grounding.derived) == ("travel/boats", True)
    assert (quoted.grounding.text, quoted.grounding.passages) == ("Adults pay five euros", (3,))
    assert not any(each.document for each in (quoted.context, *quoted.context.turns))


def test_missing_splits_are_made_by_conversation_with_a_seed():
    rows = list(map(chatter, range(30)))
    made = ids(load(dialogues=rows))
    assert {name: len(each) for name, each in made.items()} == {"train": 24, "valid": 3, "test": 3}
    assert ids(load(dialogues=rows[::-1])) == made
    write("suite.toml", "seed = 1")
    assert ids(load()) != made
    beside_test = ids(load(test=[chatter(99)]))
    assert (len(beside_test["train"]), beside_test["test"]) == (27, ["t99"])


def test_splitting_keeps_near_duplicates_together():
    rows = list(map(chatter, range(20)))
    twins = [
        talk(f"u{n}", row["messages"][0]["content"] + " again", row["messages"][1]["content"])
        for n, row in enumerate(rows)
    ]
    data = load(dialogues=rows + twins)
    assert all(
        {name[1:] for name in each if name[0] == "t"}
        == {name[1:] for name in each if name[0] == "u"}
        for each in ids(data).values()
    )
    assert not any("Leak" in note for note in data.notes)


def test_audit_and_run_report_duplicates_and_near_duplicates(cli):
    near = chatter(2) | {"id": "near"}
    near["messages"][0]["content"] += " PLEASE!"
    load(
        train=list(map(chatter, range(9))),
        valid=[chatter(50)],
        test=[chatter(1) | {"id": "copy"}, near, chatter(60) | {"id": "t3"}],
    )
    overlaps = {
        (each["a"], each["b"]): each
        for each in cli("data audit --suite mine --json").json["overlaps"]
    }
    assert (overlaps["train", "test"]["ids"], overlaps["train", "test"]["near"]) == (
        ["copy"],
        {"near": "t2"},
    )
    assert "test near is nearly train t2" in cli("data audit --suite mine").out
    printed = cli("run --suite mine --model lookup --metric f1").out
    assert "test has 1 duplicates and 1 near-duplicates" in printed
    assert "Only the 2 leaked examples" in printed


@given(st.lists(st.lists(st.sampled_from("abc"), max_size=9), min_size=2, max_size=12))
def test_the_search_finds_what_comparing_all_pairs_finds(texts):
    index, talks = (
        NearDuplicates(),
        [Conversation("", (Turn("", " ".join(each)),), ()) for each in texts],
    )
    sets = [set(pairwise(["", *each, ""])) for each in texts]
    alike = {
        b
        for a, b in combinations(range(len(sets)), 2)
        if len(sets[a] & sets[b]) >= 0.6 * len(sets[a] | sets[b])
    }
    for place, pairs in enumerate(word_pairs(talks)):
        assert (index.find(pairs) is not None) == (place in alike)
        index.add(pairs)


def test_a_test_only_suite_runs_what_needs_no_training(cli):
    load(test=[chatter(n, document="boats") for n in range(3)])
    result = cli("run --suite mine --json").json
    assert (result["suite"], [each["name"] for each in result["systems"]]) == (
        "mine",
        ["echo", "extract"],
    )
    assert "knowledge-f1" in result["systems"][1]["scores"]
    assert "no train split" in cli("run --suite mine --model transformer").mistake
    assert cli("report --suite", Path("mine").absolute()).status == 0
    assert str(Path.cwd()) not in Path("runs/report.html").read_text()


def test_outputs_in_the_suites_folder_change_nothing(cli, monkeypatch):
    before = load(test=[chatter(0)]).split("test").fingerprint
    monkeypatch.chdir("mine")
    assert cli("run --suite .").status == cli("report -o table.md").status == 0
    cli("data export --suite . -o test-examples.jsonl")
    assert harness.load_suite(".").split("test").fingerprint == before


@pytest.mark.parametrize("retrieves", [True, False])
def test_every_baseline_runs(retrieves):
    load(dialogues=[chatter(n, document="boats") for n in range(12)])
    write("suite.toml", f"retrieval = {json.dumps(retrieves)}")
    systems = {name: SYSTEMS.get(name) for name in SYSTEMS.names() if "triple_channel_" not in name}
    names = [name for name, each in systems.items() if not each.named_by and name != "dpr_official"]
    if not retrieves:
        names = [
            "t5",
            "bart",
            *(
                n
                for n in names
                if "generation" not in systems[n].model and systems[n].role == "generator"
            ),
        ]
    result = harness.run(
        "mine",
        models=names,
        preset="smoke",
        settings={"steps": 1},
        metrics=["f1", *["mrr"] * retrieves],
    )
    assert len(result.systems) == (37 if retrieves else 16)
    assert all(values(each) for each in result.systems)


FORMS = {
    "a list, indented": lambda rows: ("dialogues/a.json", json.dumps(rows, indent=2), {}),
    "Windows": lambda rows: (
        "Dialogues.JSONL",
        "\r\n\r\n".join(json.dumps(r, ensure_ascii=False) for r in rows),
        {"encoding": "cp1252"},
    ),
    "UTF-16": lambda rows: (
        "my chats.jsonl",
        "\n".join(map(json.dumps, rows)),
        {"encoding": "utf-16"},
    ),
    "capitals": lambda rows: (
        "dialogues.jsonl",
        json.dumps(rows)
        .replace('"role": "user"', '"Role": "HUMAN"')
        .replace('"messages"', '"Messages"'),
        {},
    ),
    "parts": lambda rows: (
        "dialogues.jsonl",
        json.dumps(rows)
        .replace('"Café?"', "0")
        .replace('"Caf\\u00e9?"', '[{"type": "text", "text": "Café?"}]'),
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(form):
    rows = [talk("a", "Café?", "Dogs go free."), talk("b", "When?", "All night.")]
    wanted = load(dialogues=rows).split("test").fingerprint
    Path("mine/dialogues.jsonl").unlink()
    name, text, options = FORMS[form](rows)
    write(name, text, **options)
    write("documents/travel/boats.md", GUIDE.replace("\n", "\r\n"), encoding="utf-8-sig")
    write("documents/.DS_Store", "\0")
    assert load().split("test").fingerprint == wanted


def _nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (
            "test.jsonl",
            json.dumps(talk("a", "?", "!", document="bots")),
            "line 1: unknown or empty document 'bots'; did you mean",
        ),
        (
            "test.jsonl",
            json.dumps([talk("a", "?", "!", document="7"), talk("b", "?", "!")]),
            "item 2 does not",
        ),
        ("test.jsonl", json.dumps([talk("a", "?", "!")] * 2), "repeats the id 'a'"),
        (
            "test.jsonl",
            json.dumps(talk("a", "?", "!", split="train")),
            "the split is 'train', not test",
        ),
        ("test.jsonl", json.dumps(talk("a")), "has a user's message to answer"),
        ("test.jsonl", json.dumps(talk("a", "?", None)), "message 2: the content is null"),
        (
            "test.jsonl",
            json.dumps(talk("a", "?", "!")).replace('"user"', '"boss"'),
            "message 1: the role is 'boss'",
        ),
        (
            "test.jsonl",
            json.dumps(talk("a", "?", "!")).replace('"!"', '"!", "grounding": "Cats"'),
            "the grounding 'Cats' is not in any",
        ),
        ("test.jsonl", '{"turns": []}', "has no messages; its fields are 'turns'"),
        ("test.jsonl", '{"messages": [', "line 1: not valid JSON"),
        ("test.jsonl", json.dumps(talk("a", "?", "x" * 200_001)), "over the limit of 200,000"),
        ("test.jsonl", json.dumps(talk("a", *"x" * 1001)), "over the limit of 1,000 messages"),
        ("test.jsonl", f'{{"messages": {_nested(32)}}}', "over 32 levels"),
        ("test.jsonl", f'{{"messages": {_nested(100_000)}}}', "over 32 levels"),
        ("documents/big.txt", "x" * 5_000_001, "over the limit of 5,000,000"),
        ("documents/trams.md", "Again", "are both the document 'trams'"),
        ("test_set.jsonl", json.dumps(talk("a", "?", "!")), "name it test.jsonl"),
        ("documents/scan.pdf", "%PDF", "cannot read mine/documents/scan.pdf"),
        ("documents/old.doc", "x", "save it as Markdown"),
        ("suite.toml", "sead = 1", "did you mean 'seed'"),
        ("suite.toml", "test_share = 20", "test_share cannot be 20"),
        ("suite.toml", "#" * (1 << 21), "over the limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_name_their_cause(cli, name, text, said):
    load(test=[chatter(0)])
    write(name, text)
    assert said in cli("run --suite mine").mistake


def test_a_folder_that_is_no_suite(cli):
    assert "has no dialogues" in cli("run --suite mine").mistake
    assert "is not a folder" in cli("run --suite ./absent").mistake
