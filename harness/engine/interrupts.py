"""Holding off Ctrl-C and SIGTERM until the loop has reached a state that it can save."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Yield an event that the first signal sets. A Ctrl-C after it acts at once, as usual."""
    requested = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()

    def request(*_: object) -> None:
        requested.set()
        # SIGTERM stays held off: a worker gets one from its command after the terminal's Ctrl-C.
        signal.signal(signal.SIGINT, usual[signal.SIGINT])

    usual = {number: signal.signal(number, request) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if requested.is_set():
        raise KeyboardInterrupt
