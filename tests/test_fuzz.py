"""No damaged file gives a traceback or a hang. HARNESS_FUZZ_CASES sets the cases a reader."""

import json
import os
import random
import shutil
import signal
import traceback
from pathlib import Path

import openpyxl
import pytest

import harness
from tests.multidoc import dialogue, document, write_corpus
from tests.mutations import mutate
from tests.studies import fill
from tests.suites.test_cmu_dog import FILM, chat
from tests.support import write_rows

CASES = int(os.environ.get("HARNESS_FUZZ_CASES", "20"))
HANG_SECONDS = 60

ROWS = [
    {"id": f"{name}_1", "prediction": "ten", "reference": "ten pounds", "conversation": name}
    for name in "abc"
]
SCORE = "score --metric f1 --out out"
OWN = "run --suite ./own --metric f1 --model echo --model extract --out out"


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def talk(name):
    said = [{"role": "user", "content": f"The fee of {name}?"}]
    said.append({"role": "assistant", "content": "Ten.", "references": ["10"], "grounding": "ten"})
    return {"id": name, "messages": said, "labels": {"team": name}, "split": "test"}


def files():
    table = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
    write_rows("p.jsonl", ROWS)
    write("p.json", ROWS)
    for name, separator in (("p.csv", ","), ("p.tsv", "\t")):
        write(name, "".join(separator.join(row) + "\n" for row in table))
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    book.save("p.xlsx")
    write("p.txt", "one\ntwo\nthree\n")
    write("ids.csv", "id\na_1\nb_1\nc_1\n")
    write_rows("e.jsonl", [row | {"passages": [1, 0], "grounding": "ten"} for row in ROWS])
    for name in ("task", "key"):
        write(f"{name}.json", [{"id": e["id"], "utterance": "a", "grounding": "b"} for e in ROWS])
    write("run.toml", 'suite = "own"\nmodels = ["bm25"]\nseeds = [1]\n[set]\npassages = 3')
    write("rubric.toml", 'instructions = "Go"\n[criteria.ok]\nquestion = "Ok?"\nscale = [1, 2]\n')
    write("own/documents/fees.md", "# Fees\n\n- The fee is *ten* pounds.\n\n## Late\n<b>More</b>.")
    write_rows("own/documents/more.jsonl", [{"id": "x", "title": "X", "text": "Open at nine."}])
    write_rows("own/dialogues.jsonl", map(talk, "abc"))
    write("own/suite.toml", "seed = 1\npassage_words = 20\ntest_share = 0.2\nretrieval = true\n")
    write("dog/WikiData/Coop.json", FILM)
    for split in ("train", "valid", "test"):
        write(f"dog/Conversations/{split}/{split}.json", chat(split))
    turns = ("user", "Fee?", [("d", 1)]), ("agent", "Ten.", [("d", 2)])
    splits = {name: [dialogue(name, *turns)] for name in ("train", "validation", "test")}
    write_corpus([document("d", ("Fees", ["Fees ", "It is ten. "], ["Top"]))], "md", **splits)


def store():
    files()
    harness.run("./own", models=["echo", "extract"], metrics=["f1"])
    harness.export_sheets("sheets", models=["echo", "extract"], annotators=2)
    fill(lambda number, row: {"fluency": number, "coherence": 1, "diversity": 0})
    harness.import_sheets("sheets")
    harness.add_entries()
    harness.export_results("runs", "results.zip")


def pipeline():
    files()
    harness.run("multidoc2dial", data="md", models=["extract"], metrics=["f1"])
    write("inputs.json", [{"id": "a_1", "dial": [{"role": "user", "utterance": "Fee?"}]}])


READERS = {
    **{
        f"p.{each}": (files, f"{SCORE} p.{each}")
        for each in ("jsonl", "json", "csv", "tsv", "xlsx")
    },
    "p.txt": (files, f"{SCORE} p.txt --suite ./own"),
    "ids.csv": (files, f"{SCORE} p.csv --suite ./own --ids ids.csv"),
    "e.jsonl": (files, "score e.jsonl --suite ./own --metric recall@1 --metric f1 --out out"),
    "task.json": (files, f"{SCORE} task.json --references key.json"),
    "key.json": (files, f"{SCORE} task.json --references key.json"),
    "run.toml": (files, "run --config run.toml --dry-run"),
    "own/documents/*": (files, OWN),
    "own/dialogues.jsonl": (files, OWN),
    "own/suite.toml": (files, OWN),
    "dog/**/*.json": (
        files,
        "run --suite cmu_dog --data dog --model extract --metric f1 --out out",
    ),
    "md/*": (files, "run --suite multidoc2dial --data md --model bm25 --metric mrr --out out"),
    "inputs.json": (pipeline, "export dialdoc extract --inputs inputs.json -o out/answers.json"),
    "rubric.toml": (store, "human export runs -o out --model echo --rubric rubric.toml"),
    "sheets/*.csv": (store, "human import sheets"),
    "leaderboards/*/*.json": (store, "leaderboard build"),
    "results.zip": (store, "store merge results.zip --out out"),
    "runs/results/*": (store, "report"),
    "runs/studies/*": (store, "report"),
    "runs/ratings/*": (store, "report"),
    "runs/stages/*/*.json*": (store, "report"),
}


def hang(*_):
    raise KeyboardInterrupt  # which nothing takes for a mistake in the file


@pytest.fixture
def fault_of(cli):
    def call(command):
        signal.alarm(HANG_SECONDS)
        try:
            outcome = cli(command)
        except Exception:
            return "".join(traceback.format_exc().splitlines(keepends=True)[-6:])
        finally:
            signal.alarm(0)
            shutil.rmtree("out", ignore_errors=True)
        unforeseen = outcome.status not in (0, 1, 2) or "the traceback is in" in outcome.err
        return f"status {outcome.status}: {outcome.err[-300:]}" if unforeseen else None

    usual = signal.signal(signal.SIGALRM, hang)
    yield call
    signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("pattern", READERS)
def test_a_damaged_file_is_read_or_refused(cli, fault_of, pattern):
    prepare, command = READERS[pattern]
    prepare()
    sound = cli(command)
    assert sound.status == 0, sound.err
    shutil.rmtree("out", ignore_errors=True)
    paths, faults = sorted(Path().glob(pattern)), {}
    for case in range(CASES):
        chance = random.Random(f"{pattern} {case}")
        path = chance.choice(paths)
        content = path.read_bytes()
        path.write_bytes(mutate(content, chance))
        if fault := fault_of(command):
            faults.setdefault(fault[-200:], f"case {case}, {path}:\n{fault}")
        path.write_bytes(content)
    assert not faults, "\n".join(faults.values())
