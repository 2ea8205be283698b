from dataclasses import replace
from functools import cache

import pytest
import torch
from hypothesis import given, settings, strategies as st

from baselines.retrieval.reader import ReaderInput
from harness.model import Training
from harness.records import Hit, Passage
from tests.multidoc import contexts, demo, model

PHRASES = st.lists(
    st.lists(
        st.sampled_from(["fee", "is", "45,", "é", "\u200b", "[SEP]", "x" * 30]),
        min_size=1,
        max_size=20,
    ).map(" ".join),
    min_size=1,
    max_size=14,
)


@cache
def narrow():
    return model("reader", input_tokens=64, overlap=12, span_tokens=40)


def passage_of(phrases):
    text, spans = "Title //", []
    for phrase in phrases:
        spans.append((len(text) + 1, len(text) + 1 + len(phrase)))
        text += f" {phrase}"
    return Passage(0, "d", text, 9, tuple(spans))


@settings(max_examples=40)
@given(PHRASES)
def test_spans_always_lie_on_phrase_boundaries(phrases):
    passage = passage_of(phrases)
    (found,) = narrow().generate([replace(contexts(demo())[0], retrieved=(Hit(passage),))])
    spans, (starts, ends) = found.passages[0].spans, zip(*passage.phrases, strict=True)
    assert min(len(phrases), 20) <= len(set(spans)) == len(spans) <= 20
    assert all(start in starts and end in ends and start < end for start, end in spans)
    assert found.text == found.grounding == passage.text[slice(*spans[0])]
    tokens = narrow().network.backbone.subwords.tokens(passage.text)
    for first, stop in map(tokens.within, set(spans) - set(passage.phrases)):
        assert stop - first <= 41


@settings(max_examples=40)
@given(PHRASES)
def test_the_sliding_window_shows_every_boundary_token(phrases):
    network, passage = narrow().network, passage_of(phrases)
    inputs, window, place = network._windows(ReaderInput([5, 6, 7], passage))
    ids, edges = network.backbone.subwords.tokens(passage.text).ids, network._edges(passage)
    assert all(len(each.ids) <= 64 for each in inputs)
    for edge, number, at in zip(edges.flat, window.flat, place.flat, strict=True):
        assert inputs[number].second <= at < len(inputs[number].ids) - 1
        assert inputs[number].ids[at] == ids[edge]


def test_it_learns_the_span_and_to_reject_other_passages(tmp_path):
    train = demo("train").limited(16)
    reader = model(
        "reader_reject",
        steps=200,
        epochs=200,
        learning_rate=1e-2,
        keep="last",
        validate_every=200,
        passages=4,
    )
    reader.fit(Training(train, demo("valid").limited(4), 1, tmp_path))
    right, rejected = [], []
    for example, found in zip(train.examples, reader.generate(contexts(train, 16)), strict=True):
        ((gold, span),) = example.grounding.places
        for hit in found.passages:
            if hit.passage.id == gold:
                right.append(hit.spans[:1] == (span,))
            else:
                rejected.append(not hit.spans)
    assert sum(right) > 0.7 * len(right)
    assert sum(rejected) > 0.6 * len(rejected)


@pytest.mark.parametrize(("bias", "spans"), [(-100, False), (100, True)])
def test_a_rejected_passage_keeps_its_rank_and_has_no_span(bias, spans):
    reader, given = model("reader_reject"), contexts(demo())
    with torch.no_grad():
        reader.network.backbone.head.bias[2] = bias
    for context, found in zip(given, reader.generate(given), strict=True):
        assert [hit.passage for hit in found.passages] == [hit.passage for hit in context.retrieved]
        assert [bool(hit.spans) for hit in found.passages[:2]] == [spans] * 2
        assert (bool(found.text), "no-span" in found.flags) == (spans, not spans)
