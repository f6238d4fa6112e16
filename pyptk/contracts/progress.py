"""How long jobs report progress. The library never prints: whoever wants a display installs one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None, int], AbstractContextManager[Advance]]
"""(title, total or None, already done) -> a context that lasts as long as the job."""

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def track(title: str, total: int | None, done: int = 0) -> AbstractContextManager[Advance]:
    """Announce a job. Call what this yields with each amount done."""
    display = _display.get()
    return display(title, total, done) if display else nullcontext(lambda amount: None)


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
