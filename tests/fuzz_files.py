"""Sound files of every kind that the project reads. Each function fills the current folder."""

import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl

import harness
from tests import mtrag
from tests.endpoints import completion
from tests.multidoc import dialogue, document, write_corpus
from tests.studies import fill
from tests.suites.test_cmu_dog import FILM, chat
from tests.suites.test_own_questions import write_pdf, write_word
from tests.support import write_code, write_rows

ROWS = [
    {"id": f"{name}_1", "prediction": "ten", "reference": "ten pounds", "conversation": name}
    for name in "abc"
]
BOT = """
    import os

    class Bot:
        def __init__(self, words=("ten",), say=""):
            self.text = " ".join([*words, say])

        def generate(self, contexts):
            if os.path.exists("fails"):
                raise OSError("no")
            return [self.text] * len(contexts)
"""


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def talk(name):
    said = [{"role": "user", "content": f"The fee of {name}?"}]
    said.append({"role": "assistant", "content": "Ten.", "references": ["10"], "grounding": "ten"})
    return {"id": name, "messages": said, "labels": {"team": name}, "split": "test"}


def files():
    predictions()
    logs()
    folders()
    benchmarks()
    services()
    write("run.toml", 'suite = "own"\nmodels = ["bm25"]\nseeds = [1]\n[set]\npassages = 3')
    write("sweep.toml", 'models = ["bm25"]\nselect = "mrr"\n[sweep]\npassages = [1, 2]')
    write("sweep.args", "--sweep=passages=1,2\n--select=mrr\n--model=bm25")
    write("rubric.toml", 'instructions = "Go"\n[criteria.ok]\nquestion = "Ok?"\nscale = [1, 2]\n')
    write("thresholds.args", "--at-least=f1=20.5\n--at-most=latency-p95=2\n--at-most=avg-len=9%")
    write("report.args", "--price=input_price=0.4\n--price=output_price=2\n--name=echo=Echo 1")
    write("specs.args", "--model=a=bm25,passages=3\n--metric=bleu-1,tokenizer=13a\n--metric=ndcg@3")


def predictions():
    table = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
    write_rows("p.jsonl", ROWS)
    write("p.json", ROWS)
    for name, separator in (("p.csv", ","), ("p.tsv", "\t")):
        write(name, "".join(separator.join(row) + "\n" for row in table))
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    book.save("p.xlsx")
    write_ods("p.ods", table)
    write("p.txt", "one\ntwo\nthree\n")
    write("ids.csv", "id\na_1\nb_1\nc_1\n")
    write_rows("e.jsonl", [row | {"passages": [1, 0], "grounding": "ten"} for row in ROWS])
    for name in ("task", "key"):
        write(f"{name}.json", [{"id": e["id"], "utterance": "a", "grounding": "b"} for e in ROWS])


def write_ods(name, table):
    cell = '<table:table-cell office:value-type="string" table:number-columns-repeated="1">'
    rows = "".join(
        '<table:table-row table:number-rows-repeated="1">'
        + "".join(f"{cell}<text:p>{text}</text:p></table:table-cell>" for text in row)
        + "</table:table-row>"
        for row in table
    )
    sheet = f'<office:spreadsheet><table:table table:name="a">{rows}</table:table>'
    with zipfile.ZipFile(name, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        file.writestr("content.xml", f"<office:body>{sheet}</office:spreadsheet></office:body>")


def logs():
    facts = {"answerable": True, "labels": {"team": "a"}, "latency_ms": 20, "gold_passages": ["x"]}
    facts |= {"usage": {"prompt_tokens": 3, "completion_tokens": 1}, "reference": ["ten", "10"]}
    read = {"contexts": [{"id": "x", "text": "It is ten."}]}
    ours = [{"id": n, "question": f"Fee {n}?", "prediction": "Ten [1]."} for n in "ab"]
    write_rows("logs/ours.jsonl", [row | facts | read for row in ours])
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
    said = [{"role": "user", "content": [{"type": "text", "text": "Fee?"}]}, call]
    said += [{"role": "tool", "content": "10"}, {"role": "assistant", "content": "Ten."} | facts]
    write_rows("logs/openai.jsonl", [{"messages": said * n, "session_id": n} for n in (1, 2)])
    turns = [{"from": "human", "value": "Fee?"}, {"from": "gpt", "value": "Ten."}]
    write("logs/sharegpt.json", [{"id": n, "conversations": turns * n} for n in (1, 2)])
    ragas = {"response": "Ten.", "retrieved_contexts": ["Ten."], "retrieved_context_ids": ["x"]}
    ragas |= {"reference_context_ids": ["x"], "ground_truth": "ten"}
    write_rows("logs/ragas.jsonl", [{"user_input": f"Fee {n}?"} | ragas for n in "ab"])
    write(
        "logs/pandas.csv",
        "id,question,answer,contexts,answerable,seconds,labels.team,prompt_tokens,output_tokens\n"
        "a,Fee?,Ten.,\"['It is ten.', 'No']\",yes,0.5,x,3,1\n"
        "b,Why?,No.,\"['One' 'Two']\",FALSE,2,y,4,1\n",
    )
    write("trec.qrels", "a 0 x 1\nb 0 x 2\nb 0 y 0\n")
    write("beir.tsv", "query-id\tcorpus-id\tscore\na\tx\t1\nb\tx\t2\n")
    write_rows("ranked.jsonl", [row | read for row in ours])


def folders():
    write("own/documents/fees.md", "# Fees\n\n- The fee is *ten* pounds.\n\n## Late\n<b>More</b>.")
    write_rows("own/documents/more.jsonl", [{"id": "x", "title": "X", "text": "Open at nine."}])
    write_rows("own/dialogues.jsonl", [*map(talk, "abc"), talk("d") | {"split": "valid"}])
    write("own/suite.toml", "seed = 1\npassage_words = 20\ntest_share = 0.2\nretrieval = true\n")
    write_rows("beir/corpus.jsonl", [{"_id": n, "title": "A", "text": f"Fee {n}."} for n in "xy"])
    write_rows("beir/queries.jsonl", [{"_id": n, "text": "Fee?", "metadata": {}} for n in "ab"])
    write("beir/qrels/test.tsv", Path("beir.tsv").read_text())
    questions = "id,question,answer,answerable,labels.team\n1,Fee?,Ten.,yes,a\n2,Cars?,,no,b\n"
    write("asked/questions.csv", questions)
    page = '<title>A</title><h1>Fees</h1><table><tr><td colspan="2">Ten.</td></tr></table>'
    for kind in ("html", "rst", "mdx", "pdf", "docx"):
        write(f"{kind}/questions.csv", questions)
        Path(kind, "documents").mkdir()
    write("html/documents/a.html", page + '<ol start="3"><li><a href="x">Pay</a></li></ol>')
    write("rst/documents/a.rst", "Fees\n====\n\n* It is **ten**.\n\n.. note::\n   Pay now.\n")
    write("mdx/documents/a.mdx", "---\ntitle: A\n---\nimport B from 'b';\n\n# Fees\n<B>Ten.</B>")
    write_pdf("pdf/documents/a.pdf", "It is ten.")
    write_word("docx/documents/a.docx", "It is ten.")


def benchmarks():
    write("dog/WikiData/Coop.json", FILM)
    for split in ("train", "valid", "test"):
        write(f"dog/Conversations/{split}/{split}.json", chat(split))
    shutil.make_archive("dog", "zip", base_dir="dog")
    turns = ("user", "Fee?", [("d", 1)]), ("agent", "Ten.", [("d", 2)])
    splits = {name: [dialogue(name, *turns)] for name in ("train", "validation", "test")}
    write_corpus([document("d", ("Fees", ["Fees ", "It is ten. "], ["Top"]))], "md", **splits)
    tasks = [mtrag.task(number) for number in range(3)]
    write_rows("tasks.jsonl", tasks)
    write_rows("logs/mtrag.jsonl", [each | {"predictions": [{"text": "At 1."}]} for each in tasks])
    mtrag.write_rated(mtrag.rated(size=2))


def services():
    """A file under `replies/` is what the mock sends, with the status in its name."""
    read = [{"id": "x", "text": "It is ten."}]
    write("replies/200.json", {"answer": ["Ten."], "contexts": read, "usage": {"a": 3, "b": 1}})
    write_rows("replies/200.jsonl", [{"answer": "Te"}, {"answer": "n.", "contexts": read}])
    events = [f"event: contexts\ndata: {json.dumps(read)}", 'data: {"answer": "Ten."}']
    write("replies/200.sse", "\n\n".join([*events, "data: [DONE]", ""]))
    write("replies/200-chat.json", completion([{"type": "text", "text": "<think>a</think>Ten."}]))
    write("replies/200-judge.json", completion(json.dumps({"reason": "Right.", "answer": 2})))
    refusal = {"message": "Filtered.", "type": "x", "param": None, "code": "content_filter"}
    write("replies/400.json", {"error": refusal})
    write("prompt.j2", "Use these.\n{% for p in passages[:2] %}{{ p.text | trim }}{% endfor %}")
    write("body.json", {"input": {"q": "{{question}}", "h": "{{ history[].{who: role} }}"}, "k": 5})


def store():
    files()
    write_code("bot.py", BOT)
    write("more.toml", '[set]\nwords = ["ten", "pounds"]\n')
    harness.run("./own", models=["echo", "extract"], metrics=["f1"])
    harness.export_sheets("sheets", models=["echo", "extract"], annotators=2)
    fill(lambda number, row: {"fluency": number, "coherence": 1, "diversity": 0})
    harness.import_sheets("sheets")
    scores = [f"{n}_1,{system},0.{len(system)}\n" for n in "abc" for system in ("echo", "extract")]
    write("scores.csv", "".join(["id,system,ragas\n", *scores]))
    harness.correct_with("ragas", criterion="fluency", scores="scores.csv")
    harness.add_entries()
    harness.run("./own", models="bot.py:Bot", metrics="f1", config="more.toml", floors=False)
    sweep = {"sweep": {"say": ["ten", "no"]}, "select": "f1", "floors": False, "metrics": "f1"}
    harness.run("./own", models="swept=bot.py:Bot", **sweep)
    harness.export_results("runs", "results.zip")
    harness.export_results("runs", "rerun.zip", rerun=True)
    write("fails", "")
    with suppress(harness.SystemsFailed):
        harness.run("./own", models="bot.py:Bot", metrics="f1", floors=False)


def trained():
    """A from-scratch model with its fitted length, and a chat model with its tuned adapter."""
    from tests.language_models import save_language_model

    files()
    save_language_model("backbone")
    tuning = "tune=lora,train_examples=2"
    models = ["words=seq,end_penalty=fit", f"tuned=hf:backbone,{tuning}"]
    tiny = {"steps": 1, "validation_examples": 2, "output_tokens": 2}
    harness.run(
        "demo", models=models, preset="smoke", settings=tiny, metrics="f1", limit=1, floors=False
    )


def pairs():
    """Sheets of pairs, as the rating page saves them."""
    files()
    harness.run("./own", models=["echo", "extract"], metrics=["f1"], floors=False)
    harness.export_sheets("sheets", annotators=2, pairs=True, models=["echo", "extract"])
    stamp = {"saved (UTC)": "2026-01-02 03:04:05.678 in browser abc"}
    fill(lambda number, row: {"fluency": "a", "coherence": "b", "diversity": "tie"} | stamp)


def released():
    shutil.unpack_archive(Path(__file__).parent / "stores" / "0.2.0.zip")
    shutil.rmtree("runs")


def pipeline():
    files()
    harness.run("multidoc2dial", data="md", models=["extract"], metrics=["f1"])
    write("inputs.json", [{"id": "a_1", "dial": [{"role": "user", "utterance": "Fee?"}]}])
