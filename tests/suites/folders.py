"""Folders of a user's own data, for tests that go through the command line."""

import json
from pathlib import Path


def write(name, text, encoding="utf-8"):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return path


def exchange(name, question, answer, **of_answer):
    said = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    said[1] |= of_answer
    return {"id": name, "messages": said}


def write_suite(documents, dialogues, under="documents"):
    for name, text in documents.items():
        write(Path("mine", under, name), text)
    write("mine/test.jsonl", "".join(json.dumps(each) + "\n" for each in dialogues))


def exported(cli, options=""):
    outcome = cli(f"data export --suite mine {options}")
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def scores(cli, command, *metrics):
    """Those of the last system, to two places."""
    result = cli(command, "--json", *(f"--metric={name}" for name in metrics)).json
    return {name: round(s["value"], 2) for name, s in result["systems"][-1]["scores"].items()}


def notes(cli, command):
    """As one text, having checked that the terminal shows all that the JSON has."""
    found, printed = cli(command, "--json").json["notes"], cli(command)
    shown = "".join((printed.out + printed.err).split())
    assert all("".join(each.split()) in shown for each in found)
    return " ".join(found)
