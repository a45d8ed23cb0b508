"""flawline learn"""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..array.inspector import ArrayInspector
from ..io.paths import IMAGE_SUFFIXES, find_images
from ..limits import Limit
from ..recipe import Recipe
from ..surface.inspector import SurfaceInspector
from . import EXIT_PASS
from .arguments import SURFACE_NUMBERS
from .masks import masks_for


def parse_limits(settings: list[str]) -> dict[str, Limit]:
    names = [field.name for field in fields(Limit)]
    by_kind: dict[str, dict] = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        kind, _, name = key.strip().lower().partition(".")
        if name not in names or not value.strip().replace(".", "", 1).isdecimal():
            raise ValueError(
                f"--limit {setting} is not like scratch.max_count=2, with one of {', '.join(names)}"
            )
        by_kind.setdefault(kind, {})[name] = float(value)
    return {kind: Limit(**values) for kind, values in by_kind.items()}


def _learn_array(paths: list[Path], arguments: Namespace, **common: Any) -> Recipe:
    return ArrayInspector.learn(
        paths,
        masks_for(paths, arguments.ignore),
        pitch=arguments.pitch,
        false_alarm_rate=arguments.false_alarm_rate,
        method=arguments.method,
        **common,
    )


def _learn_surface(paths: list[Path], arguments: Namespace, **common: Any) -> Recipe:
    given = {
        name: getattr(arguments, name)
        for name in ("polarity", "network", "classify", *SURFACE_NUMBERS)
    }
    settings = common | {name: value for name, value in given.items() if value is not None}
    if arguments.network == "none":
        settings["network"] = None
    if arguments.no_calibration:
        return SurfaceInspector(**settings)
    dark = arguments.dark and find_images(arguments.dark)
    return SurfaceInspector.learn(paths, masks_for(paths, arguments.ignore), dark=dark, **settings)


def run(arguments: Namespace) -> int:
    paths = find_images(arguments.images)
    if arguments.output.suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError(f"{arguments.output} is named like an image: name the recipe *.flawline")
    learn = _learn_array if arguments.kind == "array" else _learn_surface
    limits = parse_limits(arguments.limit)
    recipe = learn(paths, arguments, pixel_size_um=arguments.pixel_size_um, limits=limits)
    recipe.save(arguments.output)
    print(f"{arguments.output}: {recipe!r}", *recipe.notes, sep="\n  ")
    return EXIT_PASS
