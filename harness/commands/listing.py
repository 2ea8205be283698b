"""What is installed: suites, models, metrics and published tables, with their descriptions."""

import pkgutil

from harness.errors import InputError, unknown_name
from harness.registry import Registry

_REGISTRIES = {
    "suites": "harness.suites.catalog:SUITES",
    "models": "harness.systems.selection:SYSTEMS",
    "metrics": "harness.metrics.catalog:METRICS",
    "tables": "harness.suites.published:TABLES",
}
KINDS = tuple(_REGISTRIES)


def available(kind: str) -> dict[str, str]:
    """Descriptions by name, of one of the `KINDS`. A broken plug-in says so."""
    if kind not in _REGISTRIES:
        raise unknown_name("list", kind, KINDS)
    registry: Registry[object] = pkgutil.resolve_name(_REGISTRIES[kind])
    found = {}
    for name in registry.names():
        try:
            entry = vars(registry.get(name))
            mark = " (reconstruction)" if entry.get("source") == "reconstruction" else ""
            found[name] = entry["description"] + mark
        except InputError as error:
            found[name] = f"BROKEN: {error}"
    return found
