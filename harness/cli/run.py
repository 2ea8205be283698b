"""`harness run`."""

import harness
from harness.cli.options import print_comparison
from harness.cli.run_flags import RunFlags, with_run_flags


@with_run_flags
def run(flags: RunFlags) -> None:
    """Train, generate, score and write a report.

    Repeating a command resumes it. Nothing that is stored is redone, but for a remote system,
    which each new command asks again.
    """
    try:
        comparison = harness.run(**flags.arguments())
    except harness.SystemsFailed as error:
        comparison = error.comparison
    print_comparison(comparison, flags.as_json)
    flags.conclude(comparison)
