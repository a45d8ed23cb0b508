"""Errors and names as text that can be shown and stored."""


def printable(text: object) -> str:
    """A file's name need not be Unicode."""
    return str(text).encode(errors="backslashreplace").decode()


def describe(error: BaseException) -> str:
    """One line that names the cause."""
    if isinstance(error, OSError) and error.filename:
        return printable(f"{error.filename}: {error.strerror}")
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    message = " ".join(printable(error).split())
    expected = isinstance(error, OSError | ValueError | ImportError)
    return message if expected else f"{type(error).__name__}: {message}"
