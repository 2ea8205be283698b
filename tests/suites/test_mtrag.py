import hashlib
import json
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import harness
from harness.suites import mtrag
from tests.mtrag import task
from tests.support import write_rows

ON_TASKS = "--suite mtrag_un --data tasks.jsonl --metric rouge-l"


@pytest.fixture
def tasks():
    write_rows("tasks.jsonl", rows := [task(number) for number in range(12)])
    return rows


def pin(monkeypatch, url="unused"):
    content = Path("tasks.jsonl").read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(
        mtrag, "TASKS", replace(mtrag.TASKS, url=url, sha256=digest, size=len(content))
    )


def test_tasks_become_examples_with_their_first_ten_contexts(tasks):
    data = harness.load_suite("mtrag_un", "tasks.jsonl")
    split = data.split("test")
    assert [len(talk.examples) for talk in split.conversations] == [4, 4, 4]
    assert [each.answerable for each in split.examples[:4]] == [True, False, True, None]
    assert [len(each.context.chunks) for each in split.examples[8:]] == [10, 0, 10, 10]
    first = split.examples[0]
    assert first.context.chunks[0] == harness.Chunk("Gate 0 opens at 1.\nIt is blue.", "d0-0")
    assert first.context.turns[-1].text == "When does gate 0 open?"
    assert dict(first.labels) == {"answerability": "answerable", "domain": "fiqa"}
    assert dict(split.examples[5].labels)["domain"] == "govt"
    assert data.variant
    assert "another data set" in data.notes[0]


def test_the_pinned_file_is_official_as_a_file_a_folder_or_a_zip(tasks, monkeypatch):
    pin(monkeypatch)
    inner = Path("repository/main", mtrag.TASKS_PATH)
    inner.parent.mkdir(parents=True)
    shutil.copy("tasks.jsonl", inner)
    write_rows("repository/main/other/reference.jsonl", tasks[:1])
    shutil.make_archive("packed", "zip", "repository")
    Path("windows.jsonl").write_bytes(b"\xef\xbb\xbf" + inner.read_bytes().replace(b"\n", b"\r\n"))
    sources = ("tasks.jsonl", "repository", inner.parent, "packed.zip", "windows.jsonl")
    loaded = [harness.load_suite("mtrag_un", each) for each in sources]
    assert {each.variant for each in loaded} == {None}
    assert len({each.split("test").fingerprint for each in loaded}) == 1


def test_the_file_downloads_once_and_an_altered_one_is_refused(cli, tasks, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            pin(monkeypatch, f"http://127.0.0.1:{server.server_port}/tasks.jsonl")
            write_rows("tasks.jsonl", tasks[::-1])
            altered = cli("data stats --suite mtrag_un")
            write_rows("tasks.jsonl", tasks)
            sound = harness.load_suite("mtrag_un")
        finally:
            server.shutdown()
    assert altered.status == 2
    assert "cut off or altered" in altered.err
    assert (sound.variant, len(sound.split("test").examples)) == (None, 12)
    assert harness.load_suite("mtrag_un").variant is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task_id": "talk0<::>1"}, "line 2 repeats the task"),
        ({"answerability": ["ANSWERBLE"]}, "did you mean 'answerable'"),
        ({"contexts": [{"document_id": "d"}]}, "contexts item 1 has no text"),
        ({"contexts": "text"}, "contexts must be a list of objects"),
        ({"input": [{"speaker": "agent", "text": "Hi"}]}, "must end with the user's question"),
        ({"input": [{"speaker": "bot", "text": "Hi"}]}, "not user or agent"),
    ],
)
def test_a_faulty_task_is_named(cli, changes, message):
    write_rows("tasks.jsonl", [task(0), task(1, **changes)])
    assert message in cli("data stats --suite mtrag_un --data tasks.jsonl").mistake


def answers(result):
    lines = Path(result.folders["predictions"], "predictions.jsonl").read_text().splitlines()
    return [json.loads(line)["prediction"] for line in lines]


def test_the_floors_paste_and_decline(tasks):
    result = harness.run("mtrag_un", data="tasks.jsonl", metrics="rouge-l")
    assert [each.name for each in result.systems] == ["echo", "paste", "decline"]
    assert answers(result["paste"])[:2] == ["Gate 0 opens at 1.\nIt is blue.", ""]
    assert answers(result["decline"])[:2] == [
        "Gate 0 opens at 1.",
        "I do not have that information.",
    ]
    assert result.units == 3


def test_a_floor_that_learns_is_refused(cli, tasks):
    assert "no train split" in cli(f"run {ON_TASKS} --model lookup").mistake


def test_a_submission_is_scored_by_id_whether_or_not_it_repeats_its_tasks(cli, tasks):
    said = [{"predictions": [{"text": f"Gate {n} opens at 2."}]} for n in range(12)]
    write_rows("whole.jsonl", [a | b for a, b in zip(tasks, said, strict=True)])
    bare = [{"task_id": a["task_id"]} | b for a, b in zip(tasks, said, strict=True)]
    write_rows("bare.jsonl", bare[::-1])
    for command in (
        f"score whole.jsonl bare.jsonl {ON_TASKS}",
        "score whole.jsonl --metric rouge-l",
    ):
        for system in cli(f"{command} --json").json["systems"]:
            assert system["scores"]["rouge-l"]["value"] == pytest.approx(80)
    bare[0]["predictions"] *= 2
    write_rows("bare.jsonl", bare)
    assert "line 1 has 2 predictions" in cli(f"score bare.jsonl {ON_TASKS}").mistake


def test_an_exported_submission_has_the_tasks_fields_and_scores_the_same(cli, tasks):
    (ran,) = cli(f"run {ON_TASKS} --model decline --json").json["systems"]
    assert cli("export mtrag decline -o sent.jsonl").out == "Answers written to sent.jsonl: 12\n"
    rows = list(map(json.loads, Path("sent.jsonl").read_text().splitlines()))
    for ours, theirs in zip(rows, tasks, strict=True):
        for field in ("task_id", "conversation_id", "Collection", "targets", "answerability"):
            assert ours[field] == theirs[field]
        assert [each["speaker"] for each in ours["input"]] == ["user", "agent", "user"]
        scores = [each.pop("score") for each in ours["contexts"]]
        assert scores == sorted(set(scores), reverse=True)
        assert ours["contexts"] == theirs["contexts"][:10]
    (scored,) = cli(f"score sent.jsonl {ON_TASKS} --json").json["systems"]
    assert scored["scores"] == ran["scores"]


def test_a_part_of_the_tasks_is_no_submission(cli, tasks):
    cli(f"run {ON_TASKS} --model echo --limit 4")
    assert "only 4 of the tasks" in cli("export mtrag echo -o sent.jsonl").mistake
