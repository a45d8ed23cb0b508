"""Writes files whole or not at all, and on the disk before they get their names."""

import json
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

_DRAFT_SUFFIX = ".flawline-part"
_JOURNAL = ".flawline-journal"
# Windows' codes for a file that another program has open: access denied, a sharing violation, and a
# lock violation. Virus scanners and indexers open each new file for a moment.
_IN_USE = (5, 32, 33)
_PAUSES_S = (0.01, 0.03, 0.1, 0.3, 1, 3)


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno:
            raise OSError(f"cannot write {path}: {os.strerror(error.errno)}") from error
        raise


def _patiently(change: Callable[[], object]) -> None:
    for pause in _PAUSES_S:
        try:
            change()
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        time.sleep(pause)
    change()


def _rename(draft: Path, path: Path) -> None:
    _patiently(lambda: draft.replace(path))


def remove(path: Path) -> None:
    """Removes the file if it is there."""
    _patiently(lambda: path.unlink(missing_ok=True))


def _draft_of(path: Path, content: bytes | Iterable[bytes]) -> Path:
    draft = path.with_name(f".{secrets.token_hex(6)}{_DRAFT_SUFFIX}")
    try:
        with _naming_errors(path), draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut can leave an empty file under the name
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    return draft


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    draft = _draft_of(path, content)
    try:
        with _naming_errors(path):
            _rename(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def write_together(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Writes all the files in order, or none. None removes a file.

    The folder must have no other writer. After a kill, `recover` completes the change.
    """
    drafts = {
        name: None if content is None else _draft_of(folder / name, content).name
        for name, content in files.items()
    }
    write_atomically(folder / _JOURNAL, json.dumps(drafts).encode())
    _follow_journal(folder, drafts)


def _follow_journal(folder: Path, drafts: Mapping[str, str | None]) -> None:
    for name, draft in drafts.items():
        path = folder / name
        with _naming_errors(path):
            if draft is None:
                remove(path)
            elif path.with_name(draft).exists():
                _rename(path.with_name(draft), path)
    remove(folder / _JOURNAL)


def recover(folder: Path, *subfolders: str) -> None:
    """Completes what a killed process had begun to rename, and removes its other drafts."""
    if (folder / _JOURNAL).exists():
        drafts = json.loads((folder / _JOURNAL).read_bytes())
        inside = {Path(), *map(Path, subfolders)}
        _follow_journal(folder, {k: v for k, v in drafts.items() if Path(k).parent in inside})
    for place in (".", *subfolders):
        for draft in (folder / place).glob(f".*{_DRAFT_SUFFIX}"):
            remove(draft)


def refuse_if_foreign(path: Path, start: str) -> None:
    """For an output with a fixed name. How it starts tells it from a user's own file."""
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(start.encode())) != start.encode():
                raise ValueError(f"{path} is not flawline's, and would be lost: move it")
