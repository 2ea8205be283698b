"""`document-gain` changes the documents, and nothing else."""

from dataclasses import replace

import pytest

import harness
from harness.records import Chunk
from harness.runs.shuffling import has_other_documents, with_other_documents
from harness.split import Split
from tests.networks import demo


def shuffled(split):
    contexts = [each.context for each in split.examples]
    return list(zip(contexts, with_other_documents(split, contexts), strict=True))


def test_each_section_gives_way_to_the_same_one_of_another_topic():
    for own, other in shuffled(demo("test")):
        assert [(t.speaker, t.text) for t in own.turns] == [
            (t.speaker, t.text) for t in other.turns
        ]
        assert other.document.topic != own.document.topic
        for before, after in zip([*own.turns, own], [*other.turns, other], strict=True):
            assert after.document.topic == other.document.topic
            assert after.document.id.rpartition("_")[2] == before.document.id.rpartition("_")[2]


def test_with_one_topic_the_sections_change_places():
    split = Split("test", demo("test").conversations[:1])
    assert has_other_documents(split)
    assert all(own.document != other.document for own, other in shuffled(split))


def test_given_contexts_are_another_conversations():
    split = demo("test").with_examples(
        lambda e: replace(e, context=replace(e.context, chunks=(Chunk(e.conversation),)))
    )
    assert all(own.chunks != other.chunks for own, other in shuffled(split))


def test_with_one_document_there_is_nothing_to_measure():
    talk = demo("test").conversations[0]
    page = talk.examples[0].context.document
    turns = tuple(turn for turn in talk.turns if turn.document == page)
    examples = tuple(each for each in talk.examples if each.context.document == page)
    assert not has_other_documents(Split("test", (replace(talk, turns=turns, examples=examples),)))


def test_only_a_model_that_reads_its_document_gains():
    models = ["seq,steps=40", "pointer,steps=40,document_tokens=99"]
    options = {"preset": "smoke", "metrics": ["ppl"], "floors": False, "limit": 200}
    found = harness.run(suite="demo", models=models, **options)
    blind, reading = (each.checks["document-gain"] for each in found.systems)
    assert blind.value == pytest.approx(0, abs=1e-6)
    assert reading.low > 0
