"""What is installed: suites, models and metrics, with their descriptions."""

import pkgutil

from harness.errors import InputError, unknown_name
from harness.registry import Registry

_REGISTRIES = {
    "suites": "harness.suites.catalog:SUITES",
    "models": "harness.systems.selection:SYSTEMS",
    "metrics": "harness.metrics.catalog:METRICS",
}
KINDS = tuple(_REGISTRIES)


def available(kind: str) -> dict[str, str]:
    """Descriptions by name, of `suites`, `models` or `metrics`. A broken plug-in says so."""
    if kind not in _REGISTRIES:
        raise unknown_name("list", kind, KINDS)
    registry: Registry[object] = pkgutil.resolve_name(_REGISTRIES[kind])
    found = {}
    for name in registry.names():
        try:
            found[name] = vars(registry.get(name))["description"]
        except InputError as error:
            found[name] = f"BROKEN: {error}"
    return found
