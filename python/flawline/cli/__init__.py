"""The `flawline` command. Each subcommand's module is imported only when it runs."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import describe
from .arguments import build_parser

EXIT_PASS, EXIT_DEFECTS, EXIT_ERROR = 0, 1, 2
EXIT_CODES = {"pass": EXIT_PASS, "fail": EXIT_DEFECTS, "not_inspected": EXIT_ERROR}

# Results are many small objects with no cycles. At Python's usual pace, looking for cycles among
# them takes as long as reading them.
_OBJECTS_PER_COLLECTION = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and gives its exit code."""
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name must not end a batch
        sys.stdout.reconfigure(errors="backslashreplace")
    # The decoders' complaints come as errors anyway.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    import_module("logging").getLogger("tifffile").disabled = True
    usual_gc = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        if arguments.threads:
            from .. import set_threads

            set_threads(arguments.threads)
        return import_module(f".{arguments.command}", __name__).run(arguments)
    except KeyboardInterrupt:
        print("flawline: interrupted", file=sys.stderr)
    except Exception as error:  # a traceback would exit with 1, which here means defects
        print(f"flawline: {describe(error)}", file=sys.stderr)
    finally:
        gc.set_threshold(*usual_gc)
    return EXIT_ERROR
