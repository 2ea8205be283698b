"""Presets: for each one's name, the settings that depart from the defaults."""

from collections.abc import Mapping
from typing import Any

Presets = dict[str, dict[str, Any]]


def varied(presets: Mapping[str, Mapping[str, Any]], **settings: Any) -> Presets:
    """A named variant: the same presets, each with these settings."""
    return {name: {**values, **settings} for name, values in presets.items()}
