"""Writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_DRAFT_SUFFIX = ".flawline-part"


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    draft = path.with_name(f".{secrets.token_hex(6)}{_DRAFT_SUFFIX}")
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        draft.replace(path)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.errno:
            raise OSError(f"cannot write {path}: {os.strerror(error.errno)}") from error
        raise


def remove_drafts(folder: Path) -> None:
    """Those that a killed process left."""
    for draft in folder.glob(f".*{_DRAFT_SUFFIX}"):
        draft.unlink()
