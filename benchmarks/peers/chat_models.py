"""The usual ways to run a chat model on one machine. Each is handed prompts as token ids."""

import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import requests
import torch
import transformers
from torch import Tensor, nn

from harness.client.local import running
from harness.client.local_runner import Continuation, Stopping
from harness.engine.hub_models import load_weights, quietly
from harness.engine.packed_linear import pack_linear_layers

# The most rows and tokens in a batch. A CPU scores fastest in batches that stay in its cache.
_GENERATING = {"cpu": (16, 16384), "cuda": (64, 65536)}
_SCORING = {"cpu": (16, 2048), "cuda": (64, 32768)}
_SLOTS, _SECONDS_TO_START = 8, 300


class BatchedTransformers:
    """Batches sorted by length, with our choice of kernels."""

    def __init__(self, folder: Path, precision: str, device: str) -> None:
        with quietly():
            model, _ = load_weights(transformers.AutoModelForCausalLM, folder, dtype=precision)
        self.model = model.to(device).eval()
        self.model.generation_config = transformers.GenerationConfig()
        self._packed = pack_linear_layers(self.model)

    def generate(self, prompts: Sequence[list[int]], stopping: Stopping) -> list[list[int]]:
        found = {}
        for places in self._batches(prompts, _GENERATING):
            ids = self._padded([prompts[n] for n in places], "left")
            with running(self.model.device, self._packed):
                rows = self.model.generate(
                    input_ids=ids,
                    attention_mask=self._padded([[1] * len(prompts[n]) for n in places], "left"),
                    min_new_tokens=1,
                    max_new_tokens=stopping.limit,
                    eos_token_id=stopping.tokens,
                    pad_token_id=stopping.tokens[0],
                )
            for place, row in zip(places, rows[:, ids.shape[1] :].tolist(), strict=True):
                ends = (n for n, token in enumerate(row, 1) if token in stopping.tokens)
                found[place] = row[: next(ends, None)]
        return [found[place] for place in range(len(prompts))]

    def nll(self, pairs: Sequence[Continuation]) -> list[float]:
        """Padded on the right, attention needs no mask. Only the targets get logits."""
        found = {}
        for places in self._batches([each.inputs for each in pairs], _SCORING):
            with running(self.model.device, self._packed):
                ids = self._padded([pairs[n].inputs for n in places], "right")
                states = self.model.base_model(input_ids=ids, use_cache=False).last_hidden_state
                own = [pairs[n] for n in places]
                parts = [states[n, len(e.ids) - 1 : len(e.inputs)] for n, e in enumerate(own)]
                logits = self.model.get_output_embeddings()(torch.cat(parts)).float()
                gold = torch.tensor([token for e in own for token in e.target], device=ids.device)
                losses = nn.functional.cross_entropy(logits, gold, reduction="none").cpu()
            for place, part in zip(places, losses.split(list(map(len, parts))), strict=True):
                found[place] = float(part.sum())
        return [found[place] for place in range(len(pairs))]

    def _batches(
        self, rows: Sequence[list[int]], bounds: dict[str, tuple[int, int]]
    ) -> Iterator[list[int]]:
        most, tokens = bounds[self.model.device.type]
        order = sorted(range(len(rows)), key=lambda place: -len(rows[place]))
        while order:
            count = min(most, max(tokens // len(rows[order[0]]), 1))
            yield order[:count]
            order = order[count:]

    def _padded(self, rows: Sequence[list[int]], side: str) -> Tensor:
        tensors = list(map(torch.tensor, rows))
        return nn.utils.rnn.pad_sequence(tensors, True, 0, side).to(self.model.device)


class LlamaServer:
    """llama.cpp's server. It gives no likelihood of a text that it did not write."""

    def __init__(self, address: str, process: psutil.Process) -> None:
        self._address, self._process = address, process

    def cpu_seconds(self) -> float:
        return sum(self._process.cpu_times()[:2])

    def generate(self, prompts: Sequence[list[int]], limit: int) -> list[list[int]]:
        """Each slot gets a run of the sorted prompts, which makes the most of its prompt cache."""
        order, found = sorted(range(len(prompts)), key=prompts.__getitem__), {}

        def ask(slot: int, places: Any) -> None:
            for place in places:
                body = {"prompt": prompts[place], "n_predict": limit, "id_slot": slot}
                greedy = {"temperature": 0, "samplers": ["top_k"], "top_k": 1}
                more = {"cache_prompt": True, "return_tokens": True}
                reply = requests.post(f"{self._address}/completion", json=body | greedy | more)
                reply.raise_for_status()
                found[place] = reply.json()["tokens"]

        with ThreadPoolExecutor(_SLOTS) as pool:
            list(pool.map(ask, range(_SLOTS), np.array_split(order, _SLOTS)))
        return [found[place] for place in range(len(prompts))]


@contextmanager
def llama_server(program: str, gguf: str, longest: int) -> Iterator[LlamaServer]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"--model": gguf, "--host": "127.0.0.1", "--port": port, "--parallel": _SLOTS}
    options |= {"--ctx-size": _SLOTS * (longest + 1), "--threads": torch.get_num_threads()}
    command = [program, *(str(each) for pair in options.items() for each in pair)]
    address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _SECONDS_TO_START
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _is_ready(address):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"failed: {' '.join(command)}")
                time.sleep(0.2)
            yield LlamaServer(address, psutil.Process(server.pid))
        finally:
            server.terminate()


def _is_ready(address: str) -> bool:
    with suppress(requests.ConnectionError):
        return requests.get(f"{address}/health").ok
    return False
