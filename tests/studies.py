"""Made-up systems and made-up ratings. They exist only in a test's own folder."""

import csv
from pathlib import Path

import harness
from tests.support import write_rows

CRITERIA = ["fluency", "coherence", "diversity"]


def demo_examples():
    return harness.load_suite("demo").split("test").examples


def add_systems(**answers):
    """Each answer is a function of an example's number and the example."""
    files = [
        write_rows(
            f"{name}.jsonl",
            [{"id": e.id, "prediction": say(n, e)} for n, e in enumerate(demo_examples())],
        )
        for name, say in answers.items()
    ]
    return harness.score(files, suite="demo", metrics=["f1", "avg-len"])


def backwards(example):
    """It has the reference's word F1, and is no copy of it."""
    return " ".join(reversed(example.references[0].split()))


def good_and_bad():
    return add_systems(alpha=lambda n, e: f"good {backwards(e)}", beta=lambda n, e: f"bad {n}")


def read_sheet(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_sheet(path, rows, encoding="utf-8-sig", above="", header=None, **form):
    with Path(path).open("w", encoding=encoding, newline="", errors="replace") as file:
        file.write(above)
        csv.writer(file, **form).writerows(
            [header or list(rows[0]), *(row.values() for row in rows)]
        )


def fill(rate, folder="sheets"):
    """`rate` takes the annotator's number and a row, and gives the cells to fill in."""
    for path in Path(folder).glob("annotator-*.csv"):
        number = int(path.stem.partition("-")[2])
        write_sheet(path, [row | rate(number, row) for row in read_sheet(path)])


def by_quality(annotator, row):
    """Known means: alpha 2, 5/3 and 1; beta 1, 1/3 and 0."""
    good = row["response"].startswith("good")
    coherence = (1 if annotator == 3 else 2) if good else (1 if annotator == 3 else 0)
    return {"fluency": 1 + good, "coherence": coherence, "diversity": int(good)}


KNOWN_MEANS = {"alpha": [2, 5 / 3, 1], "beta": [1, 1 / 3, 0]}


def means(findings):
    return {each.name: [score.value for score in each.scores.values()] for each in findings.systems}


def add_logs(reference=None, **systems):
    """Each system has a response and its contexts for each question."""
    files = [
        write_rows(
            f"{name}.jsonl",
            [
                {"question": f"Question {n}?", "response": response}
                | ({} if contexts is None else {"contexts": contexts})
                | ({"reference": reference} if reference else {})
                for n, (response, contexts) in enumerate(rows)
            ],
        )
        for name, rows in systems.items()
    ]
    return harness.score(files, metrics=["avg-len"])
