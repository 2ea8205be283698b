"""No damaged file gives a traceback or a hang. HARNESS_FUZZ_CASES sets the cases a reader."""

import io
import os
import random
import shutil
import signal
import sys
import traceback
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest

from tests.endpoints import Handler, mock_endpoint
from tests.fuzz_files import files, pairs, pipeline, released, store, trained
from tests.mutations import mutate

CASES = int(os.environ.get("HARNESS_FUZZ_CASES", "8"))
HANG_SECONDS = 60

SCORE = "score --metric f1 --out out"
LOG = "score --metric avg-len --out out"
RANKED = "score ranked.jsonl --metric ndcg@3 --out out --qrels"
OWN = "run --suite ./own --metric f1 --model echo --model extract --out out"
ASK = "run --suite asked --metric f1 --no-floors --out out --set retries=0 --model"
CHAT = "openai:m,base_url=URL"
DOG = "run --suite cmu_dog --model extract --metric f1 --out out --data"

# What is damaged, what makes the sound files, and the command that reads them.
READERS = {
    **{
        f"p.{each}": (files, f"{SCORE} p.{each}")
        for each in ("jsonl", "json", "csv", "tsv", "xlsx", "ods")
    },
    "p.txt": (files, f"{SCORE} p.txt --suite ./own"),
    "ids.csv": (files, f"{SCORE} p.csv --suite ./own --ids ids.csv"),
    "e.jsonl": (files, "score e.jsonl --suite ./own --metric recall@1 --metric f1 --out out"),
    "task.json": (files, f"{SCORE} task.json --references key.json"),
    "key.json": (files, f"{SCORE} task.json --references key.json"),
    **{
        f"logs/{each}": (files, f"{LOG} logs/{each}")
        for each in ("openai.jsonl", "sharegpt.json", "ragas.jsonl", "pandas.csv", "mtrag.jsonl")
    },
    "logs/ours.jsonl": (files, f"{SCORE} --metric mrr --metric answerability logs/ours.jsonl"),
    "ranked.jsonl": (files, "compare logs/ours.jsonl ranked.jsonl --metric f1 --metric mrr"),
    "trec.qrels": (files, f"{RANKED} trec.qrels"),
    "beir.tsv": (files, f"{RANKED} beir.tsv"),
    "run.toml": (files, "run --config run.toml --dry-run"),
    "thresholds.args": (files, "compare logs/ours.jsonl"),
    "specs.args": (files, "run --suite ./own --dry-run"),
    "sweep.toml": (files, "run --suite ./own --config sweep.toml --dry-run"),
    "sweep.args": (files, "run --suite ./own --dry-run"),
    "report.args": (store, "report --table cost -o out/cost.tex"),
    "own/documents/*": (files, OWN),
    "own/dialogues.jsonl": (files, OWN),
    "own/suite.toml": (files, OWN),
    "asked/questions.csv": (files, "run --suite asked --model echo --metric f1 --out out"),
    "beir/**/*.*": (files, "run --suite beir --model bm25 --metric ndcg@3 --out out"),
    **{
        f"{each}/documents/*": (files, f"data stats --suite {each}")
        for each in ("html", "rst", "mdx", "pdf", "docx")
    },
    "dog/**/*.json": (files, f"{DOG} dog"),
    "dog.zip": (files, f"{DOG} dog.zip"),
    "md/*": (files, "run --suite multidoc2dial --data md --model bm25 --metric mrr --out out"),
    "tasks.jsonl": (files, "run --suite mtrag_un --data tasks.jsonl --metric f1 --out out"),
    "rated.json": (files, "run --suite mtrag_rated --data rated.json --metric f1 --out out"),
    "replies/200.json": (files, f"{ASK} URL/200.json,tokens_read=usage.a,tokens_written=usage.b"),
    "replies/200.jsonl": (files, f"{ASK} URL/200.jsonl"),
    "replies/200.sse": (files, f"{ASK} URL/200.sse"),
    "replies/400.json": (files, f"{ASK} URL/400.json --model {CHAT}/400.json"),
    "replies/200-chat.json": (files, f"{ASK} {CHAT}/200-chat.json"),
    "replies/200-judge.json": (
        files,
        f"{LOG} logs/ours.jsonl --metric judge,model={CHAT}/200-judge.json,retries=0",
    ),
    "prompt.j2": (files, f"{ASK.replace('asked', 'mdx')} {CHAT}/200-chat.json,prompt=prompt.j2"),
    "body.json": (files, f"{ASK} URL/200.json,template=body.json"),
    "inputs.json": (pipeline, "export dialdoc extract --inputs inputs.json -o out/answers.json"),
    "rubric.toml": (store, "human export runs -o out --model echo --rubric rubric.toml"),
    "sheets/*.csv": (store, "human import sheets"),
    "sheets/annotator-*.csv": (pairs, "human import sheets"),
    "scores.csv": (store, "human correct ragas --criterion fluency --scores scores.csv"),
    "leaderboards/*/*.json": (store, "leaderboard build"),
    "leaderboards/demo/*.json": (released, "leaderboard build"),
    "results.zip": (store, "store merge results.zip --out out"),
    "rerun.zip": (store, "store merge rerun.zip --out out"),
    "runs/invocations/*": (store, "store export -o out/again.zip --rerun"),
    "runs/store.json": (store, "report"),
    "runs/results/*": (store, "report"),
    "runs/failures/*": (store, "report"),
    "runs/work/*/*.json*": (store, "run --suite ./own --model bot.py:Bot --metric f1 --dry-run"),
    "runs/studies/*": (store, "report"),
    "runs/ratings/*": (store, "report"),
    "runs/stages/*/*.json*": (store, "report"),
    "runs/stages/fit-length-*/*": (trained, "chat words --document Jupiter"),
    "runs/stages/train-*/model/adapter*": (trained, "chat tuned --document Jupiter"),
    "backbone/*": (trained, f"{ASK.partition(' --set')[0]} --model hf:backbone,output_tokens=1"),
}
# These take a tenth of a second a case or more, and get a quarter of the cases.
SLOW = ("replies/", "prompt.j2", "body.json", "backbone/")


class FileHandler(Handler):
    """Replies with the file that the address starts with."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        file = Path("replies", self.path.split("/")[2])
        content = file.read_bytes()
        self.send_response(int(file.name[:3]))
        kind = "text/event-stream" if file.suffix == ".sse" else "application/json"
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)


def hang(*_):
    raise KeyboardInterrupt  # which nothing takes for a mistake in the file


@pytest.fixture(scope="module")
def made_by(tmp_path_factory):
    @cache
    def folder(prepare):
        with chdir(tmp_path_factory.mktemp(prepare.__name__)):
            prepare()
            return Path.cwd()

    return folder


@pytest.fixture
def outcome_of(cli, monkeypatch):
    """The status and the message. A file that ends in `.args` has more arguments, one a line."""

    def call(command, path):
        more = []
        if path.suffix == ".args":
            more = os.fsdecode(path.read_bytes().replace(b"\0", b"")).split("\n")
        sys.stderr.reconfigure(errors="backslashreplace")  # as the real one does
        signal.alarm(HANG_SECONDS)
        try:
            outcome = cli(command.replace("URL", server.url), *more)
        except BaseException:  # such as a panic in compiled code
            return None, "".join(traceback.format_exc().splitlines(keepends=True)[-9:])
        finally:
            signal.alarm(0)
            shutil.rmtree("out", ignore_errors=True)
        return outcome.status, outcome.err

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    usual = signal.signal(signal.SIGALRM, hang)
    with mock_endpoint(monkeypatch, FileHandler) as server:
        yield call
    signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("pattern", READERS)
def test_a_damaged_file_is_read_or_refused(made_by, outcome_of, pattern):
    prepare, command = READERS[pattern]
    shutil.copytree(made_by(prepare), ".", dirs_exist_ok=True)
    paths, faults = sorted(Path().glob(pattern)), {}
    status, said = outcome_of(command, paths[0])
    assert status == 0, said
    for case in range(CASES // 4 if pattern.startswith(SLOW) else CASES):
        rng = random.Random(f"{pattern} {case}")
        path = rng.choice(paths)
        content = path.read_bytes()
        path.write_bytes(damaged := mutate(content, rng))
        status, said = outcome_of(command, path)
        if status not in (0, 1, 2) or "the traceback is in" in said:
            Path(f"case-{case}").write_bytes(damaged)
            fault = f"{Path.cwd()}/case-{case} as {path}: status {status}\n{said[-900:]}"
            faults.setdefault(said[-100:], fault)
        path.write_bytes(content)
    assert not faults, "\n".join(faults.values())
