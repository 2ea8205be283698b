"""`harness chat`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import harness
from harness.cli.options import Device
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.runs.chat import Chat

COMMANDS = "/document NAME, /next (the next section), /reset (forget the turns), /quit"

Run = Annotated[
    str, Argument(metavar="RUN", help="A trained model's name in the store, or its train folder.")
]
DocumentName = Annotated[
    str | None,
    Option(
        "--document", metavar="NAME", help="A film or other topic, a document id, or a text file."
    ),
]
StoreFolder = Annotated[Path, Option("--store", metavar="DIR", help="The store.")]


def chat(
    run: Run,
    document: DocumentName = None,
    store: StoreFolder = Path("runs"),
    device: Device = None,
) -> None:
    """Talk to a stored model about a document."""
    from harness.report.wording import described

    talk = harness.Chat(run, document, store=store, device=device or "auto")
    name = described(talk.name, talk.entrant.preset, talk.entrant.source)
    _tell(f"Talking to {name}. Commands: {COMMANDS}")
    _show_document(talk)
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    with suppress(KeyboardInterrupt):
        _converse(talk)


def _converse(talk: "Chat") -> None:
    while True:
        if sys.stdin.isatty():
            print("you> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line or line.strip() == "/quit":
            return
        if line.startswith("/"):
            _obey(talk, line)
        elif line.strip():
            print(talk.reply(line), flush=True)


def _obey(talk: "Chat", line: str) -> None:
    command, _, argument = line.strip().partition(" ")
    try:
        if command == "/reset":
            talk.turns.clear()
        elif command == "/next":
            talk.next_section()
        elif command == "/document":
            talk.turn_to(argument.strip())
        else:
            raise InputError(f"the commands are {COMMANDS}")
        _show_document(talk)
    except InputError as error:
        _tell(f"error: {error}")


def _show_document(talk: "Chat") -> None:
    _tell(f"\n[{talk.document.topic}, {talk.document.id}] {talk.document.text}\n")


def _tell(text: str) -> None:
    print(text, file=sys.stderr)
