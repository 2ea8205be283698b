"""Made-up data in MultiDoc2Dial's format, and tiny pretrained networks on the retrieval demo."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch

import harness
from baselines.retrieval.bm25 import Bm25
from harness.systems.selection import choose


def document(name, *sections, title=None):
    """A section is (title, phrases) or (title, phrases, parent titles)."""
    text, spans = "", {}
    for number, (heading, phrases, *parents) in enumerate(sections):
        for phrase in phrases:
            spans[str(len(spans) + 1)] = {
                "id_sp": str(len(spans) + 1),
                "start_sp": len(text),
                "end_sp": len(text) + len(phrase),
                "text_sp": phrase,
                "title": heading,
                "parent_titles": [{"text": each} for each in (parents[0] if parents else ())],
                "id_sec": str(number),
            }
            text += phrase
    return {"doc_id": name, "title": title or name, "doc_text": text, "spans": spans}


def dialogue(name, *turns):
    """A turn is (role, text, cited) or (role, text, cited, act); cited are (document, span)."""
    return {
        "dial_id": name,
        "turns": [
            {
                "turn_id": number,
                "role": role,
                "da": act[0] if act else "respond_solution",
                "utterance": text,
                "references": [{"doc_id": doc, "id_sp": str(span)} for doc, span in cited],
            }
            for number, (role, text, cited, *act) in enumerate(turns, 1)
        ],
    }


def write_corpus(documents, folder="data", **splits):
    Path(folder).mkdir(exist_ok=True)
    by_id = {each["doc_id"]: each for each in documents}
    Path(folder, "multidoc2dial_doc.json").write_text(json.dumps({"doc_data": {"town": by_id}}))
    for name, dialogues in splits.items():
        content = json.dumps({"dial_data": {"town": dialogues}})
        Path(folder, f"multidoc2dial_dial_{name}.json").write_text(content)
    return folder


@cache
def demo(split="test", passages=4):
    """Its contexts hold BM25's top passages, each with all its phrases as spans, the last first."""
    whole = harness.load_suite("demo_multidoc").split(split)

    def with_hits(example):
        (found,) = Bm25(True, passages).generate([example.context])
        hits = tuple(replace(hit, spans=hit.passage.phrases[::-1]) for hit in found.passages)
        return replace(example, context=replace(example.context, retrieved=hits))

    return whole.with_examples(with_hits) if passages else whole


def variant(spec, device="cpu", **changes):
    (choice,) = choose([spec], {"precision": "float32", "dropout": 0.0, **changes})
    return choice.variants("smoke", [1], device)[0]


def model(spec, **changes):
    """A model with the backbones' random weights."""
    return variant(spec, **changes).build()


def split_for(spec):
    """Systems that search by themselves get passages only from an oracle."""
    system = variant(spec).system
    if not variant(spec).components and system.role == "generator":
        return harness.load_suite("demo").split("test")
    return demo(passages=0 if system.tunes_retriever else 4)


def contexts(split, count=6):
    return [example.context for example in split.examples[:count]]


def gradients(network, items, size):
    network.zero_grad()
    counts = network.loss_counts(items)
    for part in network.loss_parts(items, size):
        sums = part()
        sum(sums[name] / counts[name] for name in sums).backward()
    return {n: p.grad.clone() for n, p in network.named_parameters() if p.grad is not None}


def assert_same_gradients(a, b):
    assert a.keys() == b.keys()
    largest = max(each.abs().max().item() for each in a.values())
    assert largest > 0
    torch.testing.assert_close(a, b, atol=1e-3 * largest, rtol=0)
