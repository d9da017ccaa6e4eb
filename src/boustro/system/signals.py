"""Temporary signal handlers, and deferring termination signals until a safe point."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

TERMINATION_SIGNALS = frozenset({signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)})


class SignalInterrupt(Exception):
    """A deferred signal is now due. The caller cleans up, and then raises the signal again."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def override_signal_handlers(
    signal_numbers: Iterable[int], handler: Callable[[int, object], None]
) -> Iterator[None]:
    """Install `handler` for the block. Does nothing outside the main thread, where Python forbids it."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in signal_numbers if is_main_thread}
    try:
        yield
    finally:
        for number, previous_handler in previous.items():
            signal.signal(number, previous_handler)


@contextmanager
def defer_signals() -> Iterator[list[int]]:
    """Record SIGINT, SIGTERM and SIGHUP in the yielded list, and raise `SignalInterrupt` after the block.

    A second SIGINT raises `KeyboardInterrupt` immediately. Ignored signals stay ignored.
    """
    received: list[int] = []

    def record_signal(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    deferrable = [
        number
        for number in (signal.SIGINT, *TERMINATION_SIGNALS)
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    ]
    with override_signal_handlers(deferrable, record_signal):
        yield received
    if received:
        raise SignalInterrupt(received[0])
