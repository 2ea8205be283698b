"""The command's entry point, and the one place where errors become exit statuses."""

import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from harness.cli import chat, check, compare, data, export, human, leaderboard, report, run, score
from harness.cli.correct import correct
from harness.cli.listing import list_installed
from harness.errors import HarnessError, InputError, describe

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class _OneValueEach(TyperGroup):
    """Refuses `--suite a --suite b`, of which the parser would keep the last without a word."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        found = _, command, given = super().resolve_command(ctx, args)
        if isinstance(command, TyperGroup) and given:
            command, given = command.commands.get(given[0]), given[1:]
        _, _, used = command.make_parser(ctx).parse_args(list(given)) if command else ({}, [], [])
        for option in used:
            if used.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", True)):
                raise InputError(f"{option.opts[0]} takes one value, and was given twice")
        return found


app = typer.Typer(
    cls=_OneValueEach, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
app.command()(run.run)
app.command()(score.score)
app.command()(report.report)
app.command()(compare.compare)
app.command()(run.reproduce)
app.command()(chat.chat)
app.command()(check.check)
app.command("list")(list_installed)
human.app.command()(correct)
app.add_typer(human.app, name="human")
app.add_typer(leaderboard.app, name="leaderboard")
app.add_typer(data.app, name="data")
app.add_typer(export.app, name="export")
app.add_typer(export.store_app, name="store")


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Train, score and compare document-grounded dialogue systems.

    Start with: harness run --suite demo
    """
    if version:
        from importlib import metadata

        print(f"harness {metadata.version('harness')}")
        raise typer.Exit
    if not context.invoked_subcommand:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    # A suite is half a million small records with no cycles; collecting often only rescans them.
    gc.set_threshold(200_000, 20, 20)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(arguments, prog_name="harness", standalone_mode=False) or 0
        sys.stdout.flush()
    except typer.TyperException as error:
        return _complain(f"{' '.join(error.format_message().split())} (see --help)", MISUSED)
    except HarnessError as error:
        return _complain(describe(error), MISUSED if isinstance(error, InputError) else FAILED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        place = f": {error.filename2 or error.filename}" if error.filename else ""
        return _complain(f"{error.strerror or error}{place}", FAILED)
    except (UnicodeEncodeError, TypeError):  # the second is orjson's
        typed = sys.argv[1:] if arguments is None else arguments
        # Python keeps an argument's undecodable bytes as surrogates, which no file can hold.
        if not (wrong := [each for each in typed if re.search("[\udc80-\udcff]", each)]):
            raise
        return _complain(f"{wrong[0].encode(errors='replace').decode()!r} is not UTF-8", MISUSED)
    if status == INTERRUPTED:
        print("\nInterrupted. Repeat the command to go on from here.", file=sys.stderr)
    return int(status)


def _complain(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status
