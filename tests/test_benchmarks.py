"""The peers are the same models as ours. Nothing is timed here."""

from dataclasses import replace

import pytest

from benchmarks.model_side import Task, measure
from benchmarks.models import WITH_PEERS, require_agreement
from benchmarks.timing import Inputs


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("name", WITH_PEERS)
def test_a_peer_trains_and_decodes_as_we_do(name, attention, tmp_path):
    row, exact = WITH_PEERS[name], f"{name},dropout=0,precision=float32,learning_rate=0.01"
    suite = Inputs(tmp_path).suite(row.suite)
    task = Task(exact, row.peer, *suite, "smoke", "cpu", 6, 24, str(tmp_path))
    ours, peer = measure(task), measure(task, attention)
    assert peer.losses == pytest.approx(ours.losses, rel=1e-3)
    assert peer.texts == (None if name == "triple_channel" else ours.texts)
    with pytest.raises(SystemExit, match="disagree"):
        require_agreement(name, ours, replace(peer, losses=[1.0] * len(peer.losses)))
