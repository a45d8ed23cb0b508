"""The `flawline` command. Each subcommand's module is imported only when it runs."""

import sys
from collections.abc import Sequence
from importlib import import_module

from .arguments import build_parser

EXIT_PASS, EXIT_DEFECTS, EXIT_ERROR = 0, 1, 2


def describe(error: BaseException) -> str:
    """One line that names the cause."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    message = " ".join(str(error).split())
    expected = isinstance(error, OSError | ValueError | ImportError)
    return message if expected else f"{type(error).__name__}: {message}"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        if arguments.threads:
            from .. import set_threads

            set_threads(arguments.threads)
        return import_module(f".{arguments.command}", __name__).run(arguments)
    except KeyboardInterrupt:
        print("flawline: interrupted", file=sys.stderr)
    except Exception as error:  # a traceback would exit with 1, which here means defects
        print(f"flawline: {describe(error)}", file=sys.stderr)
    return EXIT_ERROR
