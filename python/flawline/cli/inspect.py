"""flawline inspect"""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..io.atomic import write_atomically
from ..io.bands import is_streamable
from ..io.images import Image, read_image
from ..io.paths import OVERLAY_SUFFIX, find_images, output_names
from ..loading import load
from ..recipe import Recipe
from ..report.record import to_record
from ..result import Result
from . import EXIT_DEFECTS, EXIT_ERROR, EXIT_PASS, describe
from .masks import masks_for

_EXIT_CODES = {"pass": EXIT_PASS, "fail": EXIT_DEFECTS, "not_inspected": EXIT_ERROR}


def load_inspector(path: Path) -> Any:
    recipe = load(path)
    if not isinstance(recipe, Recipe):
        raise ValueError(f"{path} holds a one-class detector, which does not inspect images")
    return recipe


def inspect_files(
    recipe: Any,
    paths: list[Path],
    out: Path | None,
    masks: list[Any] | None = None,
    overlays: bool = True,
) -> int:
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
    worst = EXIT_PASS
    masks = masks or [None] * len(paths)
    for path, name, ignore in zip(paths, output_names(paths), masks, strict=True):
        try:
            image: Image | None = path if is_streamable(path) else read_image(path)
            result = recipe.inspect(image, ignore)
        except (OSError, ValueError, MemoryError, RuntimeError) as error:
            # Recorded too, so that no earlier "pass" stays behind under this name.
            image, result = None, Result("not_inspected", describe(error), [], 0, 0, 0)
        stream = sys.stderr if image is None else sys.stdout
        print(f"{path}: {result.verdict} ({result.reason})", file=stream)
        worst = max(worst, _EXIT_CODES[result.verdict])
        if out is None:
            continue
        record = json.dumps(to_record(result, str(path)), allow_nan=False)
        write_atomically(out / f"{name}.json", record.encode())
        if overlays and image is not None:
            from ..report.overlay import overlay_png

            write_atomically(out / f"{name}{OVERLAY_SUFFIX}", overlay_png(image, result))
        else:
            (out / f"{name}{OVERLAY_SUFFIX}").unlink(missing_ok=True)
    return worst


def run(arguments: Namespace) -> int:
    recipe, paths = load_inspector(arguments.recipe), find_images(arguments.images)
    if arguments.device != "cpu" or arguments.engine:
        if not hasattr(recipe, "with_device"):
            raise ValueError("--device and --engine are for surface recipes")
        recipe = recipe.with_device(arguments.device, arguments.engine)
    masks = masks_for(paths, arguments.ignore)
    return inspect_files(recipe, paths, arguments.out, masks, not arguments.no_overlays)
