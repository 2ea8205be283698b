import hashlib
import json
import os
import random
import shutil
import threading
import zipfile
from dataclasses import FrozenInstanceError, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import harness
from harness.split import Split
from harness.suites import archives, cmu_dog

FILM = {
    "wikiDocumentIdx": 7,
    "0": {
        "cast": ["A fox", "A hen"],
        "critical_response": ["Fine."],
        "director": "Nobody",
        "genre": "Fable",
        "introduction": "A  fox\nvisits.",
        "movieName": "Coop",
        "rating": ["5/10"],
        "year": "1999",
    },
    "1": "Scene one.",
    "2": "Scene two.",
    "3": "Scene three.",
}


def chat(topic):
    said = [("user1", f" Seen\n {topic}? ", 0), ("user1", " ", 0), ("user2", "No.", 0)]
    said += [("user2", f"Is {topic} good?", 1), ("user1", "Yes.", 2)]
    history = [{"uid": who, "text": text, "docIdx": section} for who, text, section in said]
    return {"history": history, "whoSawDoc": ["user1"], "wikiDocumentIdx": 7}


@pytest.fixture
def folder():
    """b is in train and test, c in train and valid, d in valid and test; e2 is e renamed."""
    files = {"WikiData/Coop": FILM}
    for split, names in {"train": "a b c e", "valid": "c d", "test": "b d e2 f"}.items():
        files |= {f"Conversations/{split}/{name}": chat(name[0]) for name in names.split()}
    for name, content in files.items():
        path = Path("data", "dog", f"{name}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    return Path("data")


@pytest.fixture
def archive(folder):
    return Path(shutil.make_archive("dog", "zip", folder))


def talks(suite, data):
    loaded = harness.load_suite(suite, data)
    return [[talk.id for talk in loaded.split(name).conversations] for name in loaded.builders]


def fingerprints(data):
    counts = harness.data_stats(harness.load_suite("cmu_dog_paper", data))
    return [each.fingerprint for each in counts.values()]


def test_examples(folder):
    first, second, third = harness.load_suite("cmu_dog", folder).split("train").examples
    assert [each.id for each in (first, second, third)] == ["a_2", "a_3", "a_4"]
    assert [(turn.speaker, turn.text) for turn in first.context.turns] == [("user1", "Seen a?")]
    assert (first.context.responder, first.references) == ("user2", ("No.",))
    assert (
        first.context.document.text == "Coop 1999 Fable Nobody A fox visits. A fox A hen 5/10 Fine."
    )
    assert third.context.document.text == "Scene two."
    assert [turn.document.id for turn in third.context.turns] == ["7_0", "7_0", "7_1"]
    assert [dict(each.labels)["document"] for each in (second, third)] == ["unseen", "seen"]
    with pytest.raises(FrozenInstanceError):
        first.context.responder = "user1"


def test_only_the_paper_suite_leaks(folder):
    assert talks("cmu_dog", folder) == [["a"], ["c", "d"], ["b", "e2", "f"]]
    assert talks("cmu_dog_paper", folder) == [list("abce"), ["c", "d"], ["b", "d", "e2", "f"]]
    test = harness.load_suite("cmu_dog_paper", folder).split("test")
    assert {e.conversation for e in test.examples if ("leak", "leaked") in e.labels} == {"b", "e2"}


def test_audit_reports_the_source_and_the_suite(cli, folder):
    found = cli("data audit --suite cmu_dog --json --data", folder).json
    assert [each["ids"] for each in found["as_distributed"]] == [["c"], ["b", "e2"], ["d"]]
    assert [each["conversations"] for each in found["overlaps"]] == [0, 0, 0]
    assert "not the official CMU_DoG" in found["notes"][0]


def test_the_order_of_a_listing_changes_nothing(folder, archive, monkeypatch):
    expected, walk = fingerprints(archive), os.walk

    def shuffled(top):
        for place, folders, names in walk(top):
            yield place, folders, random.Random(1).sample(names, len(names))[::-1]

    monkeypatch.setattr(os, "walk", shuffled)
    with zipfile.ZipFile("reversed.zip", "w") as packed:
        for path in sorted(folder.rglob("*.json"), reverse=True):
            packed.write(path)
        packed.writestr("__MACOSX/data/dog/WikiData/._Coop.json", b"\0\5")
    assert fingerprints(folder) == fingerprints("reversed.zip") == expected


def test_a_changed_word_changes_its_splits_fingerprint(folder):
    before = fingerprints(folder)
    (folder / "dog/Conversations/test/f.json").write_text(json.dumps(chat("g")))
    assert [a == b for a, b in zip(before, fingerprints(folder), strict=True)] == [
        True,
        True,
        False,
    ]


def test_a_split_is_stored_whole(folder, tmp_path):
    split = harness.load_suite("cmu_dog_paper", folder).split("test")
    split.save(tmp_path)
    assert Split.load("test", tmp_path).conversations == split.conversations


def test_a_member_cannot_escape(archive, tmp_path):
    with zipfile.ZipFile(archive, "a") as packed:
        packed.writestr("../x", "out")
        packed.writestr("../Conversations/test/x.json", json.dumps(chat("x")))
    before = set(tmp_path.rglob("*"))
    assert "x" in talks("cmu_dog", archive)[2]
    assert set(tmp_path.rglob("*")) == before
    assert not (tmp_path.parent / "x").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "is not a CMU_DoG file"),
        ("[]", "is not a CMU_DoG file"),
        ('{"wikiDocumentIdx": 7}', "lacks the field 'history'"),
        (json.dumps(chat("x") | {"wikiDocumentIdx": 8}), "no file in WikiData has the index 8"),
        (json.dumps(chat("x")).replace('"docIdx": 2', '"docIdx": -1'), "docIdx"),
    ],
)
def test_a_malformed_file_is_named(cli, folder, content, cause):
    (folder / "dog/Conversations/test/f.json").write_text(content)
    message = cli("data stats --suite cmu_dog --data", folder).mistake
    assert "test/f.json" in message
    assert cause in message


def test_wrong_data(cli, archive, folder, monkeypatch):
    def mistake(path):
        return cli("data stats --suite cmu_dog --data", path).mistake

    Path("cut.zip").write_bytes(archive.read_bytes()[:900])
    assert "cut.zip is cut off" in mistake("cut.zip")
    assert "nowhere does not exist" in mistake("nowhere")
    assert "has no WikiData" in mistake(folder / "dog/Conversations")
    shutil.copytree(folder / "dog", folder / "copy")
    assert "two copies" in mistake(folder)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 100)
    assert "the limit is 100" in mistake(archive)


@pytest.fixture
def server(archive, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(self.server.status)
            if self.server.length:
                self.send_header("Content-Length", self.server.length)
            self.end_headers()
            self.wfile.write(self.server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        body = archive.read_bytes()
        vars(running).update(requests=0, status=200, body=body, length=None)
        pinned = replace(
            cmu_dog.ARCHIVE,
            url=f"http://127.0.0.1:{running.server_port}/dog.zip",
            sha256=hashlib.sha256(body).hexdigest(),
            size=len(body),
        )
        monkeypatch.setattr(cmu_dog, "ARCHIVE", pinned)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def test_the_archive_downloads_once_and_again_if_damaged(cli, server):
    first, second = (cli("data stats --suite cmu_dog --json") for _ in range(2))
    assert (first.json, server.requests) == (second.json, 1)
    assert "100%" in first.err
    Path("cache/cmu_dog.zip").write_bytes(b"damaged")
    assert (cli("data stats --suite cmu_dog --json").json, server.requests) == (first.json, 2)


@pytest.mark.parametrize(
    "fault", ["cut", "cut short of its length", "altered", "missing", "offline"]
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(cli, server, fault):
    if fault == "offline":
        server.shutdown()
        server.server_close()
    server.status = 404 if fault == "missing" else 200
    server.length = len(server.body) if "length" in fault else None
    server.body = server.body[::-1] if fault == "altered" else server.body[:900]
    outcome = cli("data stats --suite cmu_dog")
    message = outcome.err.splitlines()[-1]
    assert outcome.status == 2
    assert all(part in message for part in ("cmu_dog.zip", cmu_dog.ARCHIVE.url, "--data"))
    assert list(Path("cache").iterdir()) == []
