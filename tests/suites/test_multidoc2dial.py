import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import harness
from harness.split import Split
from harness.suites.library import Library
from harness.suites.passages import Phrase, Source, cut_by_structure, cut_by_tokens
from harness.text import normalize
from tests.multidoc import dialogue, document, write_corpus

FERRY = document(
    "ferry",
    ("Fares", ["\n\nFares \n", "A ticket is  five dollars. ", "Dogs go free. "]),
    ("Bikes", ["Can I bring a bike? ", "Yes. ", "It must be folded. "]),
    ("Night", ["The last boat leaves at ten. "]),
    title="Ferry/boat#2",
)
TRAM = document("tram", ("Stops", ["The tram stops at the square. ", "It runs all night. "]))


def examples(*turns, suite="multidoc2dial", documents=(FERRY, TRAM)):
    folder = write_corpus(documents, validation=[dialogue("d", *turns)])
    return harness.load_suite(suite, folder).split("valid").examples


def answer(*cited, asked=("ferry", 1)):
    (example,) = examples(("user", "Well?", [asked]), ("agent", "So.", cited))
    return example


def marked(example):
    collection = example.context.collection
    return [(id_, collection[id_].text[a:b]) for id_, (a, b) in example.grounding.places]


def test_a_query_is_a_user_turn_that_the_agent_answers():
    cited = [("ferry", 2)]
    first, second = examples(
        ("user", " How  much?", cited),
        ("agent", "Five\ndollars.", cited),
        ("agent", "Anything else?", cited),
        ("user", "Cats?", cited),
        ("agent", "I do not know.", cited, "respond_no_solution"),
        ("user", "Hello?", cited),
        ("user", "Dogs?", cited),
        ("agent", "Free.", cited),
        ("user", "Bye.", cited),
    )
    assert (first.id, first.references) == ("d_1", ("Five dollars.",))
    assert [turn.text for turn in first.context.turns] == ["How much?"]
    assert (second.id, len(second.context.turns), second.labels) == (
        "d_7",
        7,
        (("domain", "town"),),
    )
    assert not any(turn.document for turn in second.context.turns)
    assert (second.context.document, second.context.retrieved) == (None, ())


def test_headers():
    nested = document(
        "n",
        ("One", ["a "], ["Only"]),
        ("Two", ["b "], ["Top/left#3", "Inner"]),
        (" Two ", ["c "], ["Last", "One"]),
        title="Doc/1#x",
    )
    (example,) = examples(("user", "?", [("n", 1)]), ("agent", "a", [("n", 1)]), documents=[nested])
    assert [each.text for each in example.context.collection] == ["Doc-1 // a", "Last / One // b c"]


def test_a_short_grounding_is_labelled_by_its_offsets():
    example = answer(("ferry", 5))
    assert example.grounding.text == "Yes."
    assert example.grounding.passages == (0,)
    assert marked(example) == [(1, "Yes.")]


def test_a_grounding_that_crosses_two_passages():
    example = answer(("ferry", 7), ("ferry", 6))
    assert example.grounding.text == "It must be folded. The last boat leaves at ten."
    assert example.grounding.passages == ()
    assert marked(example) == [(2, "The last boat leaves at ten."), (1, "It must be folded.")]


def test_token_passages_have_a_run_of_gold_ones():
    words = [f"w{number} " for number in range(250)]
    long = document("l", ("", ["".join(words[:95]), "".join(words[95:105]), "".join(words[105:])]))
    turns = ("user", "?", [("l", 2)]), ("agent", "!", [("l", 2)])
    (example,) = examples(*turns, suite="multidoc2dial_token", documents=[long])
    assert [len(each.text.split()) for each in example.context.collection] == [100, 100, 50]
    assert example.grounding.passages == (0, 1)
    assert marked(example) == [(1, "w100 w101 w102 w103 w104"), (0, "w95 w96 w97 w98 w99")]


def test_spans_of_another_document_follow_the_protocol_and_are_counted(cli):
    example = answer(("tram", 2))
    assert (example.grounding.document, example.grounding.text) == (
        "ferry",
        "A ticket is five dollars.",
    )
    assert marked(example) == [(3, "It runs all night.")]
    counts = cli("data stats --suite multidoc2dial --data data --json").json["splits"]
    assert counts["validation"]["retrieval"]["citing another document"] == 1


def test_groundings_are_derived_where_nothing_is_cited():
    (example,) = examples(("user", "When?", []), ("agent", "Our last boat leaves at ten.", []))
    assert example.grounding.derived
    assert marked(example) == [(2, "The last boat leaves at ten.")]
    result = harness.run("multidoc2dial", data="data", models=["bm25"], metrics=["recall@1"])
    assert "labels:derived" in result["bm25"].scores["recall@1"].signature
    assert any("derived" in note for note in result.notes)


@given(
    st.lists(st.text("ab \n\t\xa0", max_size=150), min_size=1, max_size=12),
    st.sampled_from([cut_by_structure, cut_by_tokens]),
)
def test_phrases_keep_their_text_once_whitespace_is_normalised(texts, cut):
    phrases, start = {}, 0
    for number, text in enumerate(texts):
        section = str(number // 3)
        phrases[str(number)] = Phrase(start, start + len(text), section, section, (), text)
        start += len(text)
    source = Source("d", "T", "".join(texts), phrases)
    for piece in cut(source):
        assert piece.text == normalize(piece.text)
        found = [piece.text[a:b] for a, b in piece.phrases]
        assert found == [normalize(source.text[a:b]) for a, b in piece.origins]
    library = Library([source], cut)
    for name, phrase in phrases.items():
        places = sorted(library.grounding("d", [("d", name)]).places)
        if phrase.text.strip():
            found = " ".join(library.collection[id_].text[a:b] for id_, (a, b) in places)
            assert found == normalize(phrase.text)


def test_other_data_is_labelled_and_the_archive_equals_its_folder(cli):
    answer(("ferry", 2))
    archive = shutil.make_archive("packed", "zip", ".", "data")
    command = "run --suite multidoc2dial --model extract --metric f1 --data"
    zipped, folder = cli(command, archive, "--json").json, cli(command, "data", "--json").json
    assert zipped["variant"] == folder["variant"] is not None
    assert (zipped["split"], zipped["fingerprint"]) == ("validation", folder["fingerprint"])
    assert f"other data, {zipped['variant'][:8]}" in cli(command, "data").out.splitlines()[0]


def test_a_stored_split_opens_the_same(tmp_path):
    split = harness.load_suite("demo_multidoc").split("test")
    split.save(tmp_path)
    again = Split.load("test", tmp_path)
    assert again.fingerprint == split.fingerprint
    assert again.collection.passages == split.collection.passages
    assert [each.grounding for each in again.examples] == [
        each.grounding for each in split.examples
    ]


def test_checkpoints_are_chosen_on_dialogues_held_out_from_train():
    data = harness.load_suite("demo_multidoc")
    fit, held = ({talk.id for talk in each.conversations} for each in data.learning_splits())
    assert held
    assert fit.isdisjoint(held)
    assert fit | held == {talk.id for talk in data.split("train").conversations}


def _edit(name, change):
    path = Path("data", f"multidoc2dial_{name}.json")
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def _turn(record):
    return record["dial_data"]["town"][0]["turns"][1]


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("dial_train", lambda r: _turn(r)["references"][0].update(id_sp="99"), "span '99' of"),
        ("dial_test", lambda r: _turn(r)["references"][0].update(doc_id="bus"), "document 'bus'"),
        ("dial_train", lambda r: _turn(r).pop("utterance"), "lacks the field 'utterance'"),
        ("dial_train", lambda r: _turn(r).update(role="robot"), "'robot'"),
        ("dial_train", lambda r: _turn(r).update(utterance=None), "wrong type"),
        ("dial_train", lambda r: _turn(r).update(turn_id=1), "same turn_id"),
        ("dial_train", lambda r: r.clear(), "lacks the field 'dial_data'"),
        ("doc", lambda r: r["doc_data"]["town"]["tram"].pop("spans"), "document 'tram' lacks"),
        ("doc", lambda r: r["doc_data"]["town"]["tram"].update(doc_text=""), "outside the text"),
    ],
)
def test_a_malformed_file_stops_the_run_before_any_work(cli, name, change, said):
    talk = [dialogue("d", ("user", "?", [("tram", 1)]), ("agent", "!", [("tram", 1)]))]
    write_corpus([FERRY, TRAM], train=talk, validation=talk, test=talk)
    _edit(name, change)
    line = cli("run --suite multidoc2dial --data data --model dpr --preset smoke").mistake
    assert said in line
    assert f"multidoc2dial_{name}.json" in line
    assert not Path("runs").exists()


def test_missing_and_cut_off_files(cli):
    answer(("ferry", 2))
    command = "run --suite multidoc2dial --data data --preset smoke --model"
    assert "no train split" in cli(command, "dpr").mistake
    Path("data/multidoc2dial_doc.json").write_text('{"doc_data": {"to')
    assert "not valid JSON" in cli(command, "bm25").mistake
    Path("data/multidoc2dial_doc.json").unlink()
    assert "no multidoc2dial_doc.json" in cli(command, "bm25").mistake


def test_exchanges_that_train_also_has_are_counted_and_scored_apart():
    def talk(name, *answers):
        return dialogue(
            name,
            *(
                turn
                for each in answers
                for turn in (("user", "?", [("tram", 1)]), ("agent", each, [("tram", 1)]))
            ),
        )

    write_corpus([TRAM], train=[talk("a", "Old")], validation=[talk("b", "Old", "Other", "More")])
    result = harness.run("multidoc2dial", data="data", models="lookup", metrics="em")
    slices = result["lookup"].slices["exchange"]
    assert {name: part.scores["em"].value for name, part in slices.items()} == {
        "new": 0,
        "repeated": 100,
    }
    assert any(note.startswith("1 of the 3 validation examples repeat") for note in result.notes)
