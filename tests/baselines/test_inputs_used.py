"""Each model reads exactly the inputs that its description names."""

from dataclasses import replace

import pytest

from harness.records import Context, Document, Turn
from tests.networks import NETWORKS, untrained

PAGE, OTHER_PAGE = Document("1", "t", "mars is red"), Document("2", "t", "saturn has rings")
TEXTS = ["hello", "how big is it", "it is about", "what colour is it", "it looks blue"]
TURNS = tuple(Turn(("asker", "reader")[n % 2], text, PAGE) for n, text in enumerate(TEXTS))
CONTEXT = Context("", TURNS, "reader", PAGE)


def with_turn(place, **change):
    turns = list(TURNS)
    turns[place] = replace(turns[place], **change)
    return replace(CONTEXT, turns=tuple(turns))


CHANGES = {
    "last turn": with_turn(-1, text="does it have moons"),
    "turn before": with_turn(-2, text="does it have moons"),
    "third last turn": with_turn(-3, text="does it have moons"),
    "fourth last turn": with_turn(-4, text="does it have moons"),
    "fifth last turn": with_turn(-5, text="does it have moons"),
    "document": replace(CONTEXT, document=OTHER_PAGE),
    "last turn's section": with_turn(-1, document=OTHER_PAGE),
    "earlier section": with_turn(-3, document=OTHER_PAGE),
    "last speaker": with_turn(-1, speaker="reader"),
    "earlier speaker": with_turn(-2, speaker="asker"),
    "responder": replace(CONTEXT, responder="asker"),
    "id": replace(CONTEXT, id="other"),
}
THREE_TURNS = {"last turn", "turn before", "third last turn", "document"}
TEXT = THREE_TURNS | {"fourth last turn"}
READS = {
    "seq": {"last turn"},
    "seqs": {"last turn", "document"},
    "d3g": TEXT,
    "transformer": TEXT,
    "bctce": TEXT,
    "itdd": THREE_TURNS | {"last turn's section", "earlier section"},
    "triple_channel_no_speaker": TEXT,
    # A channel that the decoder skips still reaches it, through the encoder's global attention.
    "triple_channel": TEXT | {"last speaker", "earlier speaker", "responder"},
}


def nll(model, context):
    return model.likelihood([context], ["it is a rocky planet"])[0].nll


@pytest.mark.parametrize("name", NETWORKS)
def test_what_a_model_reads(name):
    model = untrained(name)
    model.network.double()
    usual = nll(model, CONTEXT)
    # itdd reads the dialogue only for its draft, whose words may survive a small change.
    first_pass = (lambda context: draft_loss(model, context)) if name == "itdd" else (lambda _: 0)
    found = {
        what
        for what, context in CHANGES.items()
        if abs(nll(model, context) - usual) + abs(first_pass(context) - first_pass(CONTEXT)) > 1e-9
    }
    assert found == READS.get(name, READS["triple_channel"])


def draft_loss(model, context):
    batch = model.network.collate([model.encoder.example(context, "it is a rocky planet")])
    return model.network.losses(batch)["draft"].item()
