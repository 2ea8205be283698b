"""The classes that a system's own settings start from."""

from harness.settings import Affects, NetworkSettings, Settings

__all__ = ["Affects", "NetworkSettings", "Settings"]
