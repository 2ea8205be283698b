"""How well the faithfulness metrics agree with people, and `refusal` with a model's labels.

Agreement is the area under the ROC curve or, for MTRAG's ratings, Spearman's correlation. Each set
is cut to the responses that `faithfulness` applies to. Intervals resample documents or
conversations. docs/assistant-metrics.md says where the files come from.

Usage: python -m benchmarks.faithfulness DATA_FOLDER [PRECISION]
"""

import csv
import json
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata, spearmanr

from benchmarks.timing import check
from harness.files import read_json_lines
from harness.metrics.catalog import find_metric
from harness.metrics.metric import Explained, Numbers
from harness.metrics.outputs import Outputs
from harness.records import Chunk, Context, Document, Example, Turn
from harness.text import normalize, squad_words

CLASSIFIED = ("faithfulness", "entailment")
RATED = "mtrag-human/evaluations/reference_subset_with_human_evaluations.json"
# Of Q2, and RAGAS's on MTRAG.
FLOORS = {"q2_half": 0.84, "mtrag": 0.64}


class Labelled(NamedTuple):
    group: str
    contexts: list[str]
    question: str
    response: str
    label: float


def from_json_lines(path: Path) -> Iterator[Labelled]:
    for row in read_json_lines(path):
        text = row["document"]
        yield Labelled(text, [text], row["question"], row["prediction"], row["faithful"])


def cmu_dog(folder: Path) -> Iterator[Labelled]:
    """Generic and merely uncooperative responses are left out."""
    for path in sorted(folder.glob("faithdial_audit_cmu_*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for text, question, response, label, *_ in list(csv.reader(file))[1:]:
                unsupported = "hallucination" in label.lower()
                if unsupported or "entailment" in label.lower():
                    yield Labelled(normalize(text), [text], question, response, not unsupported)


def mtrag(archive: Path) -> Iterator[Labelled]:
    """The two models' answers to the tasks that have passages, with the raters' mean."""
    with zipfile.ZipFile(archive) as files:
        data = json.loads(files.read(RATED))
    texts = {each["document_id"]: each["text"] for each in data["documents"]}
    tasks = {each["task_id"]: each for each in data["tasks"]}
    for each in data["evaluations"]:
        task, ratings = tasks[each["task_id"]], each["annotations"]["faithfulness"].values()
        if task["contexts"] and each["model_id"] != "reference":
            yield Labelled(
                each["task_id"].partition("<")[0],
                [texts[context["document_id"]] for context in task["contexts"]],
                task["input"][-1]["text"],
                each["model_response"],
                float(np.mean([float(rating["value"]) for rating in ratings])),
            )


def scores(name: str, rows: list[Labelled]) -> Numbers:
    """NaN where the metric does not apply."""
    examples = []
    for each in rows:
        whole, chunks = Document("", "", " ".join(each.contexts)), tuple(map(Chunk, each.contexts))
        context = Context("", (Turn("user", each.question),), "assistant", whole, chunks=chunks)
        examples.append(Example(context, (), ""))
    metric = find_metric(name)
    found = metric.statistics[0].rows(Outputs(examples, [each.response for each in rows]))
    numbers = (each.numbers if isinstance(each, Explained) else each for each in found)
    return np.array([np.nan if e is None else metric.formula(np.array(e, float)) for e in numbers])


def word_shares(rows: list[Labelled]) -> Numbers:
    """Of each response's words, those in its contexts. Unlike `doc-bleu` it counts no marks."""
    pairs = ((squad_words(e.response), set(squad_words(" ".join(e.contexts)))) for e in rows)
    return np.array([sum(e in known for e in said) / max(len(said), 1) for said, known in pairs])


def agreement(values: Numbers, labels: Numbers) -> float:
    if labels.max() > 1:
        return float(spearmanr(values, labels).statistic)
    positives = labels.sum()
    wins = rankdata(values)[labels > 0].sum() - positives * (positives + 1) / 2
    return float(wins / (positives * (len(values) - positives)))


def agrees(title: str, rows: list[Labelled], precision: str) -> bool:
    found = {name: scores(f"{name},precision={precision}", rows) for name in CLASSIFIED}
    found |= {"doc-bleu": scores("doc-bleu", rows), "word share": word_shares(rows)}
    labels, owners = np.array([e.label for e in rows], float), np.array([e.group for e in rows])
    kept = np.isfinite(found["faithfulness"])
    groups = [np.flatnonzero(kept & (owners == each)) for each in sorted(set(owners[kept]))]
    picks = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
    draws = [np.concatenate([groups[each] for each in row]) for row in picks]
    print(f"{title}: {kept.sum()} of {len(rows)} responses, in {len(groups)} groups")
    values = {name: agreement(own[kept], labels[kept]) for name, own in found.items()}
    for name, own in found.items():
        low, high = np.quantile([agreement(own[d], labels[d]) for d in draws], [0.025, 0.975])
        whole = agreement(np.nan_to_num(own, nan=100), labels)
        print(f"  {name}: {values[name]:.3f} [{low:.2f}, {high:.2f}]; of all, {whole:.3f}")
    target = max(max(values.values()) - 0.02, FLOORS.get(title, 0))
    return check(f"{title}: faithfulness", values["faithfulness"], over=target)


def finds_refusals(path: Path) -> bool:
    """Against the labels 0 and 1; 0.5 is a partial answer."""
    rows = read_json_lines(path)
    labels = np.array([each["metrics"]["idk_eval"][0] for each in rows])
    said = [Labelled("", [], "", each["predictions"][0]["text"], 0) for each in rows]
    declined = scores("refusal", said) / 100
    accuracy = (declined[labels == 1].mean() + 1 - declined[labels == 0].mean()) / 2
    return check(f"refusal: balanced accuracy on {path.stem}", accuracy, over=0.93)


def main(folder: Path, precision: str = "float32") -> bool:
    labels, outputs = folder / "human_labels", folder / "mtrag" / "outputs"
    sets = {path.stem: from_json_lines(path) for path in sorted(labels.glob("*.jsonl"))}
    sets |= {"cmu_dog": cmu_dog(labels), "mtrag": mtrag(folder / "mtrag" / "mtrag.zip")}
    met = [finds_refusals(outputs / f"{name}.jsonl") for name in ("qwen2.5-32b", "gemini-3-pro")]
    return all(met + [agrees(title, list(rows), precision) for title, rows in sets.items()])


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), *sys.argv[2:]))
