"""Who does the work on a prediction's files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from pyptk.contracts import progress
from pyptk.errors import DataError

if TYPE_CHECKING:
    from pyptk.tasks.base import Infer


class Crew:
    """This process alone. A remote crew pickles each job with its item, and may run one again if a worker dies."""

    remote = False

    def __init__(self, infer: "Infer") -> None:
        self._infer = infer

    def located(self, path: Path) -> Path:
        """The path as a job must open it."""
        return path

    def afterwards(self, tidy: Callable[[], None]) -> None:
        """Have this called once the workers have been stopped: unlike this process, they may leave things behind."""

    def map[T, R](self, job: Callable[["Infer", T], R], items: Iterable[T], title: str = "") -> Iterator[R | DataError]:
        """For each item in order, job(the model, item), or what is wrong with it. title: for a progress bar."""
        items = list(items)
        with progress.track(title, len(items)) if title else nullcontext(lambda amount: None) as advance:
            for answer in self._answers(job, items):
                advance(1)
                yield answer

    def _answers[T, R](self, job: Callable[["Infer", T], R], items: list[T]) -> Iterator[R | DataError]:
        for item in items:
            try:
                yield job(self._infer, item)
            except DataError as error:
                yield error
