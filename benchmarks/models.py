"""Training and decoding beside each model's peer: at `quick` on a CPU, at paper size on a GPU."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from benchmarks.model_side import Side, Task
from benchmarks.timing import Inputs, check, timed

# Rounding differs between the sides, and at paper size so do the dropout masks.
_LOSS_TOLERANCE, _LEAST_EQUAL_RESPONSES = 0.02, 0.9
_CPU_TARGETS = 1.5, 2
# A triple_channel example at paper size, forward and backward.
_GIGAFLOPS_AN_EXAMPLE = 33


@dataclass(frozen=True)
class Row:
    """The pairs are for a CPU and for a GPU. `gpu_targets` are for training and decoding."""

    suite: str
    steps: tuple[int, int]
    responses: tuple[int, int]
    peer: str | None = None
    gpu_targets: tuple[float, float] = (2, 2)
    steps_before_decoding: int = 0
    compiles: bool = False


# `generate` bans repeats in a loop on the host, which would flatter our side.
_PLAIN_DECODING = {"end_penalty": 0, "no_repeat_ngram": "none"}
_COMPILED: dict[str, Any] = {
    "settings": {"compile": True, **_PLAIN_DECODING},
    "steps_before_decoding": 0,
    "responses": 1,
}
_FID = Row("multidoc2dial", (16, 8), (128, 64), "benchmarks.peers.fid:PaddedFid")
_WORDS, _PEERS = ("cmu_dog", (120, 320), (7000, 7000)), "benchmarks.peers.word_models"
WITH_PEERS = {
    "triple_channel": Row(*_WORDS, f"{_PEERS}:PaddedTripleChannel", (3, 0), compiles=True),
    # After a few steps all its responses have one length, which no real run's do.
    "transformer": Row(
        *_WORDS, f"{_PEERS}:Bart", (2, 3), steps_before_decoding=1000, compiles=True
    ),
    "fid": _FID,
    "g4": _FID,
}
ALONE = {
    **dict.fromkeys(
        ("seq", "bctce", "d3g", "itdd", "pointer"), Row("cmu_dog", (60, 200), (1024, 4096))
    ),
    **dict.fromkeys(("reader", "rag", "emdr2"), Row("multidoc2dial", (12, 12), (64, 64))),
}


def compare(model: str, inputs: Inputs) -> Iterator[bool]:
    row, on_gpu = (WITH_PEERS | ALONE)[model], inputs.device != "cpu"
    folder = str(inputs.new_folder())
    task = Task(
        model,
        row.peer,
        *inputs.suite(row.suite),
        inputs.preset or ("paper" if on_gpu else "quick"),
        inputs.device,
        row.steps[on_gpu],
        row.responses[on_gpu],
        folder,
        inputs.settings(model) | (_PLAIN_DECODING if row.suite == "cmu_dog" else {}),
        row.steps_before_decoding,
    )
    ours = _side(task)
    if on_gpu and row.compiles:
        # As in a run of full length, which is compiled. This one is too short to be.
        compiled = _side(replace(task, folder=str(inputs.new_folder()), **_COMPILED))
        require_agreement(model, ours, replace(compiled, texts=None))
        ours = replace(ours, examples_a_second=compiled.examples_a_second)
    if not row.peer:
        return
    # A CPU's fused attention is not always the faster, so the peer has the better of both.
    peers = [_side(task, each) for each in (["sdpa"] if on_gpu else ["sdpa", "eager"])]
    for peer in peers:
        require_agreement(model, ours, peer)
    training, decoding = row.gpu_targets if on_gpu else _CPU_TARGETS
    best = max(peer.examples_a_second for peer in peers)
    yield check(f"{model}: training, times the peer", ours.examples_a_second / best, over=training)
    if peers[0].texts:
        best = max(peer.responses_a_second for peer in peers)
        ratio = ours.responses_a_second / best
        yield check(f"{model}: decoding, times the peer", ratio, over=decoding)
    if on_gpu and row is _FID:
        share = ours.gibibytes / peers[0].gibibytes
        yield check(f"{model}: share of the peer's memory", share, under=0.5)
    if on_gpu and model == "triple_channel":
        share = ours.examples_a_second * _GIGAFLOPS_AN_EXAMPLE / matrix_gigaflops(inputs.device)
        yield check(f"{model}: share of the matrix rate", share, over=0.3)


def matrix_gigaflops(device: str, size: int = 8192) -> float:
    import torch
    from torch.utils.benchmark import Timer

    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16)
    return 2 * size**3 / Timer("m @ m", globals={"m": matrix}).timeit(20).median / 1e9


def _side(task: Task, *attention: str) -> Side:
    run = timed("benchmarks.model_side", json.dumps(asdict(task)), *attention)
    side, who = (
        Side(**json.loads(run.output)),
        " ".join(
            ["peer,", *attention]
            if attention
            else ["ours, compiled" if task.settings.get("compile") else "ours"]
        ),
    )
    decoding = f"{side.responses_a_second:.1f} responses/s, " if side.texts else ""
    print(
        f"  {task.model} at {task.preset} on {side.hardware}, {who}: "
        f"{side.examples_a_second:.1f} examples/s, {decoding}{side.gibibytes:.2f} GiB",
        flush=True,
    )
    return side


def require_agreement(model: str, ours: Side, peer: Side) -> None:
    gaps = [theirs / own - 1 for own, theirs in zip(ours.losses, peer.losses, strict=True)]
    gap, same = sum(map(abs, gaps)) / len(gaps), 1.0
    note = f"  losses differ by {gap:.2%}"
    if peer.texts and ours.texts:
        same = sum(a == b for a, b in zip(ours.texts, peer.texts, strict=True)) / len(peer.texts)
        note += f"; {same:.1%} of responses are equal"
    if gap > _LOSS_TOLERANCE or same < _LEAST_EQUAL_RESPONSES:
        raise SystemExit(f"{model} and its peer disagree:{note}")
    print(note, flush=True)
