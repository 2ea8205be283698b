"""Folders of questions, chunks, gold passages and converted documents."""

import json
import zipfile
from pathlib import Path

import pytest

import harness
from harness.suites.catalog import find_suite
from tests.endpoints import ServiceHandler, mock_endpoint
from tests.suites.folders import exchange, exported, notes, scores, write, write_suite
from tests.support import write_rows

LONG = " ".join(f"Tram {n} stops at the zoo." for n in range(80))
CORPUS = [
    {"_id": "7", "title": "", "text": LONG},
    {"_id": "ferry", "title": "Ferry", "text": "The ferry leaves at nine."},
    {"_id": "fare", "title": "Fares", "text": "A ferry ticket costs six euros."},
]
QUERIES = [{"_id": "q1", "text": "Which tram for the zoo?"}, {"_id": "q2", "text": "Ferry leaves?"}]


def examples(split="test"):
    return harness.load_suite("mine").split(split).examples


def talk(name, *texts):
    roles = ("user", "assistant")
    return {
        "id": name,
        "messages": [{"role": roles[n % 2], "content": t} for n, t in enumerate(texts)],
    }


@pytest.mark.parametrize("name", ["questions.csv", "test.csv", "billing.csv"])
def test_a_table_of_questions_needs_no_documents(cli, name):
    rows = "".join(f"Q{n}?;A{n};;sales\n" for n in range(10))
    write(f"mine/{name}", f"Question;Answer;Answerable;labels.team\n{rows}Who?;;no;\n")
    *_, answered, last = examples()
    assert (len(examples()), answered.references) == (11, ("A9",))
    assert (answered.labels, last.references, last.answerable) == ((("team", "sales"),), (), False)
    log = [{"question": f"Q{n}?", "answer": f"A{n}"} for n in range(10)]
    write_rows("log.jsonl", [{"question": "Who?", "answer": "No idea."}, *log[::-1]])
    assert scores(cli, "score log.jsonl --suite mine", "em") == {"em": 100}


def test_a_log_beside_the_questions_is_not_part_of_the_suite():
    write("mine/questions.csv", "question\nWho?\n")
    write_rows("mine/monday.jsonl", [talk("a", "Why?", "So.")])
    assert [each.context.turns[0].text for each in examples()] == ["Who?"]


def test_a_last_question_is_asked_unless_the_dialogues_are_transcripts(cli):
    write_suite({"a.md": "At nine."}, [talk("a", "When?", "At nine.", "Where?")])
    assert [each.id for each in examples()] == ["a_1"]
    assert "ask_last = true" in notes(cli, "data stats --suite mine")
    write("mine/suite.toml", "ask_last = true")
    assert [(e.id, e.references) for e in examples()] == [("a_1", ("At nine.",)), ("a_3", ())]
    Path("mine/suite.toml").unlink()
    marked = talk("a", "When?", "At nine.", "Where?")
    marked["messages"][1]["history_only"] = True
    marked["messages"][2] |= {"answerable": False, "labels": {"kind": "place"}}
    write_suite({}, [marked])
    (only,) = examples()
    assert (len(only.context.turns), only.answerable, only.grounding) == (3, False, None)
    assert only.labels == (("kind", "place"),)


def test_sharegpt_is_the_same_suite_as_openai_messages():
    write_suite({"a.md": "At nine."}, [talk("a", "When?", "At nine.")])
    expected = harness.load_suite("mine").split("test").fingerprint
    said = [{"from": "human", "value": "When?"}, {"from": "gpt", "value": "At nine."}]
    write_suite({}, [{"id": "a", "conversations": said}])
    assert harness.load_suite("mine").split("test").fingerprint == expected


@pytest.mark.parametrize(
    ("name", "qrels"),
    [
        ("qrels/test.tsv", "query-id\tcorpus-id\tscore\nq1\t7\t1\nq2\tferry\t2\nq2\tfare\t1\n"),
        ("qrels.txt", "q1 0 7 1\nq1 0 fare 0\nq2 0 ferry 2\nq2 0 fare 1\n"),
    ],
)
def test_chunks_stay_whole_and_a_log_has_its_own_retrievers_recall(cli, name, qrels):
    write_rows("mine/corpus.jsonl", CORPUS), write_rows("mine/queries.jsonl", QUERIES)
    write(f"mine/{name}", qrels)
    kept = {each["document"]: each["text"] for each in exported(cli, "--passages")}
    assert (len(kept), kept["7"]) == (3, LONG)
    assert scores(cli, "run --suite mine --model bm25 --no-floors", "ndcg@3") == {"ndcg@3": 100}
    read = {"q1": ["elsewhere", "ferry"], "q2": ["fare", "fare", "ferry"]}
    texts = {each["_id"]: each["text"] for each in CORPUS}
    # For q2, 1 + 2 / log2(4) out of 2 + 1 / log2(3); q1 is a miss.
    expected = {"recall@1": 50, "ndcg@3": 38.01}
    for form in (
        str,
        lambda n: {"id": n},
        lambda n: texts.get(n, n),
        lambda n: f"Source: {texts.get(n)}",
    ):
        rows = [{"id": q, "prediction": "x", "contexts": list(map(form, read[q]))} for q in read]
        write_rows("log.jsonl", rows)
        assert scores(cli, "score log.jsonl --suite mine --out logs", *expected) == expected
    write_rows("ids.jsonl", [{"id": q, "response": "x", "context_ids": read[q]} for q in read])
    assert scores(cli, f"score ids.jsonl --qrels mine/{name} --out ids", *expected) == expected


def test_contexts_that_cannot_be_identified_get_no_recall(cli):
    rows = [{"question": q, "answer": "x", "gold_passages": ["a"]} for q in "12"]
    write_rows("log.jsonl", [rows[0] | {"contexts": ["Some text."]}, rows[1] | {"contexts": []}])
    assert scores(cli, "score log.jsonl", "recall@1", "avg-len") == {"avg-len": 1}


def test_a_systems_own_cut_of_a_document_is_gold_by_what_it_holds(cli):
    quoted = exchange("a", "When?", "Nine.", grounding="It opens at nine.")
    write_suite({"a.md": "It is red. It opens at nine. It is big."}, [quoted])
    for text, recall in (("is red. It opens\nat nine.", 100), ("It is big.", 0)):
        write_rows("log.jsonl", [{"id": "a_1", "prediction": "x", "contexts": [text]}])
        found = scores(cli, "score log.jsonl --suite mine", "recall@1", "doc-recall@1")
        assert found == {"recall@1": recall, "doc-recall@1": 100}


def test_several_documents_are_read_together_or_are_all_gold():
    row = exchange("a", "When?", "Nine.", document=["a", "c.md"])
    write_suite({"a.md": "Nine.", "b.md": "Red.", "c.md": "Daily."}, [row])
    assert examples()[0].context.document.text == "Nine. Daily."
    write("mine/suite.toml", "retrieval = true")
    assert examples()[0].grounding.passages == (0, 2)


def test_mtrag_tasks_are_questions_with_given_contexts():
    said = [{"speaker": s, "text": t} for s, t in (("user", "a"), ("agent", "b"), ("user", "c"))]
    task = {"task_id": "t<::>2", "input": said, "targets": [{"text": "d"}]}
    write("mine/tasks.jsonl", json.dumps(task | {"contexts": [{"document_id": "x", "text": "e"}]}))
    (only,) = examples()
    assert (only.id, only.conversation, only.references) == ("t<::>2", "t", ("d",))
    assert only.context.chunks == (harness.Chunk("e", "x"),)


def write_word(name, text):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    body = f"<w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body>"
    with zipfile.ZipFile(name, "w") as file:
        file.writestr("word/document.xml", f'<w:document xmlns:w="{space}">{body}</w:document>')


def write_pdf(name, text):
    drawn = f"BT /F1 12 Tf 72 700 Td ({text}) Tj ET" if text else ""
    font = "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    parts = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R{font}>>",
        f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream",
    ]
    objects = "".join(f"{n} 0 obj\n{part}\nendobj\n" for n, part in enumerate(parts, 1))
    write(name, f"%PDF-1.4\n{objects}trailer\n<</Root 1 0 R>>\n%%EOF")


def test_pages_word_files_and_pdfs_are_documents(cli):
    pytest.importorskip("kreuzberg")
    head = '<head><title>Café</title><meta name="author" content="x"><script>var x</script></head>'
    page = (
        f"<html>{head}<body><nav>Home</nav><form><p>Opens at <b>nine</b>.</p></form></body></html>"
    )
    pages = {"a.html": page.encode("cp1252"), "b.rst": "Fares\n=====\n\nSix *euros*.\n"}
    write_suite(pages, [exchange("a", "When?", "Nine.")])
    write_word("mine/documents/c.docx", "Dogs ride free.")
    write_pdf("mine/documents/d.pdf", "Bikes are not allowed on the ferry.")
    found = [each["text"].partition(" // ")[::2] for each in exported(cli, "--passages")]
    assert found[:3] == [
        ("Café", "Opens at nine."),
        ("Fares", "Six euros."),
        ("c", "Dogs ride free."),
    ]
    assert found[3][1] == "Bikes are not allowed on the ferry."
    write_pdf("mine/documents/d.pdf", "")
    assert "d.pdf has no text" in cli("data stats --suite mine").mistake


def test_beirs_qrels_decide_the_splits_and_nothing_is_trained_without_answers(cli):
    more = [{"_id": "q3", "text": "Ticket cost?"}, {"_id": "q4", "text": "Unjudged?"}]
    write_rows("mine/corpus.jsonl", CORPUS), write_rows("mine/queries.jsonl", QUERIES + more)
    for split, line in (("train", "q1\t7"), ("dev", "q2\tferry"), ("test", "q3\tfare")):
        write(f"mine/qrels/{split}.tsv", f"query-id\tcorpus-id\tscore\n{line}\t1\n")
    assert [each.id for name in ("train", "valid") for each in examples(name)] == ["q1", "q2"]
    found = cli("run --suite mine --metric recall@1 --json").json
    assert {each["name"] for each in found["systems"]} == {"echo", "extract", "bm25"}
    assert "1 questions are in no split's qrels" in " ".join(found["notes"])


def test_no_reader_is_trained_by_default_on_gold_ids_alone():
    write_rows("mine/corpus.jsonl", CORPUS)
    row = {"question": "When?", "answer": "Nine.", "gold_passages": "ferry"}
    write_rows("mine/qa.jsonl", [row | {"split": each} for each in ("train", "valid", "test")])
    assert find_suite("mine").quick_models == ("rag", "fid")


def test_an_endpoint_has_its_own_recall_without_any_documents(cli, monkeypatch):
    write("mine/questions.csv", "question,gold_passages\nWhen?,a\nWhere?,b\n")
    with mock_endpoint(monkeypatch, ServiceHandler) as bot:
        bot.reply = lambda body: {"answer": "Nine.", "contexts": [{"id": "a", "text": "Nine."}]}
        assert scores(cli, f"run --suite mine --model {bot.url}", "recall@1") == {"recall@1": 50}
