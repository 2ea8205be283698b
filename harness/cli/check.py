"""`harness check`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from harness.cli.options import Device, Json, print_json

if TYPE_CHECKING:
    from harness.commands.check.results import Check

Families = Annotated[list[str] | None, Argument(metavar="[FAMILY]...", help="Default: all.")]
Small = Annotated[bool, Option("--small", help="On a GPU, leave out the runs at paper size.")]

_HEADER = "family", "size", "result", "examples/s", "responses/s", "peak GiB", "kernels"


def check(
    families: Families = None, device: Device = None, small: Small = False, as_json: Json = False
) -> None:
    """Prove that every family of models trains, resumes and decodes on this machine."""
    from harness.commands.check.check import check

    found = check(device or "auto", families or (), paper_size=not small)
    if as_json:
        print_json(found.to_dict())
    else:
        print(_render(found))
    if not found.passed:
        raise Exit(1)


def _render(found: "Check") -> str:
    rows = [_HEADER] + [
        (
            each.family,
            each.size,
            "FAIL" if each.faults else "pass",
            _figure(each.examples_per_second),
            _figure(each.responses_per_second),
            _figure(each.peak_gibibytes),
            ", ".join(each.kernels) or ("plain attention" if each.responses_per_second else "-"),
        )
        for each in found.families
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, "<<<>>><", widths, strict=True)).rstrip()
        for row in rows
    ]
    faults = [f"{e.family}, {e.size} size: {fault}" for e in found.families for fault in e.faults]
    versions = ", ".join(f"{name} {number}" for name, number in found.versions.items())
    verdict = "All passed." if found.passed else "For a bug report, attach what --json prints."
    heading = f"{found.device}, training in {found.precision}"
    return "\n".join([heading, versions, "", *table, "", *faults, verdict])


def _figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
