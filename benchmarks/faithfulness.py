"""How well the faithfulness metrics agree with people's labels of CMU_DoG responses.

The labels are from Dziri et al. (2022), McGill-NLP/FaithDial. A response is supported if it was
labelled entailment and not hallucination, and unsupported if it has any hallucination. Generic and
merely uncooperative responses are left out. The interval resamples documents.

Usage: python -m benchmarks.faithfulness LABELS_FOLDER
"""

import csv
import sys
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from benchmarks.timing import check
from harness.metrics.catalog import find_metric
from harness.metrics.metric import Numbers, Outputs
from harness.records import Context, Document, Example
from harness.text import normalize

METRICS = ("knowledge-f1", "doc-bleu", "entailment")


def labelled(folder: Path) -> list[tuple[str, str, str, bool]]:
    """Each response's file, document and text, and whether it is supported."""
    found = []
    for path in sorted(folder.glob("faithdial_audit_cmu_*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for document, _, response, label, *_ in list(csv.reader(file))[1:]:
                unsupported = "hallucination" in label.lower()
                if unsupported or "entailment" in label.lower():
                    found.append((path.stem, normalize(document), response, not unsupported))
    return found


def area_under_curve(scores: Numbers, supported: Numbers) -> float:
    ranks, positives = rankdata(scores), supported.sum()
    wins = ranks[supported > 0].sum() - positives * (positives + 1) / 2
    return float(wins / (positives * (len(scores) - positives)))


def main(folder: Path) -> bool:
    files, documents, responses, labels = zip(*labelled(folder), strict=True)
    examples = [Example(Context("", (), "", Document("", "", each)), (), "") for each in documents]
    outputs, supported = Outputs(examples, responses), np.array(labels, float)
    groups = [np.flatnonzero(np.array(documents) == each) for each in sorted(set(documents))]
    picks = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
    draws = [np.concatenate([groups[each] for each in row]) for row in picks]
    print(f"{len(labels)} responses, {sum(labels)} supported, on {len(groups)} documents")
    met = []
    for name in METRICS:
        metric = find_metric(name)
        scores = metric.formula(
            *[np.array(list(s.rows(outputs)), float) for s in metric.statistics]
        )
        met.append(
            check(
                f"{name}: area under the ROC curve", area_under_curve(scores, supported), over=0.85
            )
        )
        low, high = np.quantile(
            [area_under_curve(scores[d], supported[d]) for d in draws], [0.025, 0.975]
        )
        parts = {each: np.array(files) == each for each in sorted(set(files))}
        by_file = (
            f"{n.rpartition('_')[2]} {area_under_curve(scores[p], supported[p]):.2f}"
            for n, p in parts.items()
        )
        print(f"  [{low:.2f}, {high:.2f}]; {', '.join(by_file)}")
    return met[0] and met[-1]


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
