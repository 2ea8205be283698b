"""Trying a request again after a failure that may pass."""

import random
import re
import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

from harness.client.settings import RemoteSettings
from harness.errors import HarnessError

Answer = TypeVar("Answer")

_LONGEST_WAIT = 60


class PassingFailure(Exception):
    """A failure that another try may not meet. `wait` is what the server asked for."""

    def __init__(self, why: str, wait: float = 0) -> None:
        super().__init__(why)
        self.wait = wait


class Stopped(HarnessError):
    """Another request failed, or the user interrupted."""


def retried(
    attempt: Callable[[], Answer], settings: RemoteSettings, stopping: threading.Event
) -> Answer:
    why = ""
    for tries in range(settings.retries + 1):
        if stopping.is_set():
            raise Stopped("the run was stopped")
        try:
            return attempt()
        except PassingFailure as failure:
            why, wait = str(failure), settings.backoff * 2**tries * random.uniform(0.5, 1)
            if tries < settings.retries:
                stopping.wait(min(max(wait, failure.wait), _LONGEST_WAIT))
    raise HarnessError(
        f"no answer from {settings.address} in {settings.retries + 1} tries ({why}); "
        "repeat the command to go on from here"
    )


def asked_wait(headers: Mapping[str, str]) -> float:
    asked = headers.get("retry-after", "")
    return float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else 0
