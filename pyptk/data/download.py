"""Downloading a dataset's archive into the cache."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pyptk.contracts import progress
from pyptk.data import archives, cache
from pyptk.errors import DataError, first_line

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Remote:
    """One place that offers an archive. checksum: "md5:..." or "sha256:...", only if its publisher gave one."""

    url: str
    checksum: str | None = None
    unpack: bool = True
    """If not, the file itself is kept in its folder."""
    name: str | None = None
    """The archive's, if the address does not end in it."""

    @property
    def file_name(self) -> str:
        return self.name or self.url.rpartition("/")[2]

    @property
    def folder(self) -> Path:
        """Where it is unpacked. Mirrors of one archive share that."""
        return cache.cache_folder() / "downloads" / Path(self.file_name).stem


def download(remotes: Sequence[Remote], verify: Callable[[Path], object]) -> Path:
    """The unpacked archive of the first remote that is in the cache, or else the first that can be had.

    `verify` is given the unpacked folder, and raises DataError if its contents are wrong. Nothing is kept then.
    """
    for remote in remotes:
        if remote.folder.is_dir():
            return remote.folder
    failures = []
    for remote in remotes:

        def fill(folder: Path, remote: Remote = remote) -> None:
            archive = _retrieve(remote, folder / ".download")
            if remote.unpack:
                archives.unpack(archive, folder)
                archive.unlink()
            else:
                archive.rename(folder / remote.file_name)
            verify(folder)

        log.info("Downloading %s", remote.url)
        try:
            return cache.build_once(remote.folder, fill)
        except DataError as error:
            failures.append(f"{remote.url} ({str(error).rstrip('.')})")
    raise DataError(
        f"The download failed from {', and from '.join(failures)}.\n"
        "Get one of these files another way, and pass it or its unpacked folder with --data."
    )


def _retrieve(remote: Remote, folder: Path) -> Path:
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    with ExitStack() as stack:
        bar = _Bar(f"Downloading {remote.file_name}", stack)
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 18, timeout=_TIMEOUT_SECONDS)
        try:
            return Path(pooch.retrieve(remote.url, remote.checksum, remote.file_name, folder, downloader=downloader))
        except requests.HTTPError as error:
            raise DataError(first_line(error).partition(" for url")[0]) from error
        except requests.RequestException as error:
            raise DataError(f"no complete answer: {type(error).__name__}") from error
        except ValueError as error:
            raise DataError("its checksum is not the published one") from error


class _Bar:
    """Our progress display, behind the methods that pooch calls on a tqdm bar."""

    total = 0

    def __init__(self, title: str, stack: ExitStack) -> None:
        self._title, self._stack = title, stack
        self._advance: progress.Advance | None = None

    def update(self, amount: int) -> None:
        self._advance = self._advance or self._stack.enter_context(progress.track(self._title, self.total or None))
        self._advance(amount)

    def reset(self) -> None:
        """pooch resets only to count the whole file again at the end."""
        self._advance = lambda amount: None

    def close(self) -> None:
        self._stack.close()
