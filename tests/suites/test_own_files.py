"""Nothing in a suite's folder is dropped or taken for something else without a word."""

from pathlib import Path

import pytest

from tests.suites.folders import exchange, exported, notes, scores, write, write_suite

TALKS = [exchange("a", "When?", "At nine."), exchange("b", "Price?", "Six euros.")]
STATS = "data stats --suite mine"


def documents(cli):
    return sorted({each["document"] for each in exported(cli, "--passages")})


def test_mdx_and_linked_folders_are_read_and_other_files_named(cli):
    page = "import Tabs from '@theme/Tabs';\n\n# Prices\n\nSix euros."
    write_suite({"prices.mdx": page, "plan.drawio": "x", ".drafts/new.md": "x"}, TALKS, "docs")
    write("elsewhere/hours.md", "At nine.")
    Path("mine/docs/linked").symlink_to(Path("elsewhere").absolute())
    Path("mine/docs/loop").symlink_to(".")
    Path("mine/docs/gone.md").symlink_to("nowhere")
    for name in ("faq.md", "valid.csv", "dialogues/more.yaml", "train/a.jsonl", "docs/.DS_Store"):
        write(f"mine/{name}", "x")
    assert [each["text"] for each in exported(cli, "--passages")] == [
        "linked/hours // At nine.",
        "Prices // Six euros.",
    ]
    said = notes(cli, STATS)
    for name in "plan.drawio .drafts loop gone.md faq.md valid.csv more.yaml train/a.jsonl".split():  # noqa: SIM905
        assert f"{name}'" in said
    assert "DS_Store" not in said


def test_without_a_documents_folder_subfolders_are_read_but_outputs_never(cli, monkeypatch):
    pages = {"hours.md": "At nine.", "policies/warranty.md": "Two years.", "README.md": "Ours"}
    write_suite(pages, TALKS, under="")
    monkeypatch.chdir("mine")
    before = cli("run --suite . --model bm25 --json").json["fingerprint"]
    write("current.txt", "At nine.\nSix euros.\n")
    write("week 3/main.txt", "At nine.\n")
    write("bot.jsonl", '{"id": "a_1", "prediction": "Nine.", "messages": []}')
    assert cli("report -o table.md").status == cli("report -o page.html").status == 0
    assert cli("score current.txt --suite . --json").json["fingerprint"] == before
    assert "'current.txt', 'week 3/main.txt'" in notes(cli, "data stats --suite .")
    monkeypatch.chdir("..")
    assert documents(cli) == ["hours", "policies/warranty"]


def test_where_all_documents_are_txt_predictions_are_told_by_name_or_length(cli):
    files = {"hours.txt": "At nine.", "current.txt": "Nine.", "v2.txt": "Nine.\nSix.\n"}
    write_suite(files, TALKS, under="")
    assert documents(cli) == ["hours"]
    Path("mine/hours.txt").unlink()
    assert "are documents or predictions" in cli(STATS).mistake


def test_a_txt_file_that_a_dialogue_names_is_a_document(cli):
    talks = [each | {"document": "Answers.txt"} for each in TALKS]
    write_suite({"a.md": "Other.", "answers.txt": "At nine.\nSix euros."}, talks, under="")
    assert exported(cli)[0]["document"] == "At nine. Six euros."


def test_predictions_among_the_documents_are_refused(cli):
    write_suite({"hours.md": "At nine.", "current.txt": "Nine.\nSix.\n"}, TALKS)
    refusal = cli("score mine/documents/current.txt --suite mine").mistake
    assert "is among the suite's documents" in refusal


@pytest.mark.parametrize(
    ("matter", "title"),
    [
        ("---\n# a remark\ntitle: Hours\n---\n", "Hours"),
        ("---\n# a remark\n---\n", "a"),
        ("---\n---\n", "a"),
        ("--- \r\n\r\ntags:\r\n- x\r\nTitle: Hours # a remark\r\n--- \r\n", "Hours"),
        ('---\n"last edited": today\ntitle: "No. #1"\n...\n', "No. #1"),
        ("---\ntitle: >-\n  Opening\n  hours\nslug: x\n---\n", "Opening hours"),
        ('+++\n# a remark\ntitle = "Hours"\n+++\n', "Hours"),
    ],
)
def test_front_matter_gives_only_its_title(cli, matter, title):
    write_suite({"a.md": f"{matter}At nine."}, TALKS)
    assert [each["text"] for each in exported(cli, "--passages")] == [f"{title} // At nine."]


def test_text_between_rules_is_not_front_matter(cli):
    write_suite({"a.md": "---\n\nAt nine.\n\n---\n\nSix euros."}, TALKS)
    assert exported(cli, "--passages")[0]["text"] == "a // At nine. Six euros."


def test_what_makes_no_example_is_counted(cli):
    def talk(name, *messages):
        return {"id": name, "messages": [{"role": r, "content": t} for r, t in messages]}

    talks = [
        talk("w", ("system", "Be kind."), ("assistant", "Welcome!")),
        talk("x", ("assistant", "Hi!"), ("user", "When?"), ("assistant", "Nine."), ("user", "Ok")),
        talk("y", ("user", "When?"), ("assistant", " ")),
        exchange("z", "When?", "Nine.", groundings="At nine.") | {"label": {"a": "b"}},
    ]
    write_suite({"a.md": "At nine.", "empty.md": "<!-- soon -->"}, talks)
    said = notes(cli, "run --suite mine --model echo --metric f1")
    for part in (
        "context: 1 were left out",
        "1 messages have no text",
        "2 dialogues were left out",
        "'w', 'y'",
        "1 dialogues open with",
        "1 dialogues end with",
        "not read: 'groundings'",
        "not read: 'label'",
        "left out: 'empty'",
    ):
        assert part in said


def test_a_message_has_its_own_labels_and_one_further_reference(cli):
    row = exchange("a", "When?", "Nine.", labels={"kind": "time"}, reference="At 9.")
    write_suite({"a.md": "Nine."}, [row | {"labels": {"kind": "any", "team": "x"}}])
    (example,) = exported(cli)
    assert example["labels"] == {"kind": "time", "team": "x"}
    assert example["reference"] == ["Nine.", "At 9."]


def test_a_label_with_too_many_values_is_named(cli):
    talks = [exchange(n, f"{n}?", "Nine.") | {"labels": {"user": n}} for n in range(61)]
    write_suite({"a.md": "Nine."}, talks)
    assert "over 60 values: 'user'" in notes(cli, STATS)


def test_a_users_label_named_leak_keeps_its_values(cli):
    talks = [each | {"labels": {"leak": "roof"}} for each in TALKS]
    write_suite({"a.md": "At nine."}, talks)
    for name in ("train", "valid"):
        write(f"mine/{name}.jsonl", Path("mine/test.jsonl").read_text())
    assert exported(cli)[0]["labels"] == {"leak": "roof", "leak (built in)": "leaked"}


@pytest.mark.parametrize("ids", [range(1, 13), range(12, 0, -1), "qwertyuiopas"])
def test_rows_without_ids_follow_the_users_file(cli, ids):
    write_suite({"a.md": "Word."}, [exchange(n, "Which?", f"Word no{n}") for n in ids])
    write("lines.txt", "".join(f"Word no{n}\n" for n in ids))
    assert [each["id"] for each in exported(cli)] == [f"{n}_1" for n in ids]
    assert scores(cli, "score lines.txt --suite mine", "em") == {"em": 100}
    write("again.txt", Path("lines.txt").read_text())
    compared = cli("compare lines again.txt --json").json
    assert [each["scores"]["em"]["value"] for each in compared["systems"]] == [100, 100]
    write("sorted.txt", "".join(f"Word no{n}\n" for n in sorted(map(str, ids))))
    assert "fit the examples better" in cli("score sorted.txt --suite mine").mistake


def test_rows_without_ids_that_ignore_the_order_of_a_list_of_ids_are_refused(cli):
    write_suite({"a.md": "Word."}, TALKS)
    write("ids.csv", "id\nb_1\na_1\n")
    write("lines.txt", "At nine.\nSix euros.\n")
    assert "fit the examples better" in cli("score lines.txt --suite mine --ids ids.csv").mistake


@pytest.mark.parametrize("label", ["topic", "turn depth", "gold passage", "document"])
def test_a_users_label_is_not_replaced_by_a_built_in_slice(cli, label):
    talks = [each | {"labels": {label: value}} for each, value in zip(TALKS, "xy", strict=True)]
    write_suite({"a.md": "At nine.", "b.md": "Six euros."}, talks)
    result = cli("run --suite mine --model extract --no-floors --json").json
    assert list(result["systems"][0]["slices"][label]) == ["x", "y"]
