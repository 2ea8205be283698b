"""The usual way to score: sacrebleu, nltk and rouge-score called in turn, with no intervals."""

import json
import re
import string
import sys
from collections import Counter
from pathlib import Path
from statistics import mean

from nltk import word_tokenize
from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics.bleu import BLEU

PUNCTUATION = str.maketrans("", "", string.punctuation)


def bag(text: str) -> Counter[str]:
    return Counter(re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(PUNCTUATION)).split())


def f1(predicted: Counter[str], wanted: Counter[str]) -> float:
    shared = (predicted & wanted).total()
    return shared and 2 * shared / (predicted.total() + wanted.total())


def main() -> None:
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_bytes().splitlines()]
    outputs, references = (
        [" ".join(row[column].split()) for row in rows] for column in ("prediction", "reference")
    )
    pairs, rouge = list(zip(outputs, references, strict=True)), RougeScorer(["rougeL"])
    scores = {
        f"bleu-{order}": BLEU(
            lowercase=True, force=True, smooth_method="none", max_ngram_order=order
        )
        .corpus_score(outputs, [references])
        .score
        for order in (1, 2, 3, 4)
    }
    meteors = [single_meteor_score(word_tokenize(r), word_tokenize(p)) for p, r in pairs]
    scores["meteor"] = 100 * mean(meteors)
    scores["rouge-l"] = 100 * mean(rouge.score(r, p)["rougeL"].fmeasure for p, r in pairs)
    scores["f1"] = 100 * mean(f1(bag(p), bag(r)) for p, r in pairs)
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
