"""Writes a file whole or not at all."""

import os
import secrets
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {os.strerror(error.errno or 0)}") from error
    finally:
        draft.unlink(missing_ok=True)
