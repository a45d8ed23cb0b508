"""flawline learn"""

import sys
from argparse import Namespace
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..array.inspector import ArrayInspector
from ..io.images import as_mask, open_image, read_mask
from ..io.paths import IMAGE_SUFFIXES, SET_ASIDE_SUFFIX, find_images
from ..limits import Limit
from ..network.stored import Network
from ..recipe import Recipe
from ..spec.table import Spec
from ..surface.inspector import SurfaceInspector
from . import EXIT_PASS
from .arguments import SURFACE_NUMBERS
from .masks import ignored_share, masks_for, percent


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


def _either(first: Any, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    own = as_mask(first, shape)
    shared = as_mask(
        np.broadcast_to(second, (shape[0], second.shape[1])) if len(second) == 1 else second, shape
    )
    return np.asarray(shared if own is None else own | shared)


def _masks(paths: list[Path], arguments: Namespace) -> list[Any]:
    """Each image's mask. It prints how much they leave out."""
    masks = masks_for(paths, arguments.ignore)
    if arguments.always_ignore:
        stored = read_mask(arguments.always_ignore)
        masks = [partial(_either, mask, stored) for mask in masks]
    if arguments.ignore or arguments.always_ignore:
        for path, mask in zip(paths, masks, strict=True):
            with open_image(path) as image:
                print(f"{path}: {percent(ignored_share(mask, image.shape))} ignored")
    return masks


def _picture_of(recipe: Path) -> Path:
    return recipe.with_name(recipe.name + SET_ASIDE_SUFFIX)


def _learn_array(paths: list[Path], arguments: Namespace, **common: Any) -> Recipe:
    return ArrayInspector.learn(
        paths,
        _masks(paths, arguments),
        pitch=arguments.pitch,
        false_alarm_rate=arguments.false_alarm_rate,
        method=arguments.method,
        picture=_picture_of(arguments.output),
        **common,
    )


def _learn_surface(paths: list[Path], arguments: Namespace, **common: Any) -> Recipe:
    given = {
        name: getattr(arguments, name)
        for name in ("polarity", "network", "classify", *SURFACE_NUMBERS)
    }
    settings = common | {name: value for name, value in given.items() if value is not None}
    if arguments.network == "none":
        if arguments.category_threshold is not None:
            raise ValueError("--category-threshold needs a network")
        settings["network"] = None
    if arguments.good:
        if arguments.network in (None, "none", "shipped"):
            raise ValueError("--good names classes of your own --network")
        settings["network"] = replace(Network.read(arguments.network), good=tuple(arguments.good))
    if arguments.no_calibration:
        if arguments.dark or arguments.ignore or arguments.outline:
            raise ValueError(
                "--dark, --ignore and --outline are for calibrating: leave out --no-calibration"
            )
        if arguments.sensor_columns or arguments.noiseless_black:
            raise ValueError("facts of the camera are for calibrating: leave out --no-calibration")
        if paths:
            print("flawline: --no-calibration learns nothing from the images", file=sys.stderr)
        return SurfaceInspector(**settings)
    if not paths:
        raise ValueError("name the clean scans to learn from, or give --no-calibration")
    dark = arguments.dark and find_images(arguments.dark)
    settings |= {name: getattr(arguments, name) for name in ("sensor_columns", "noiseless_black")}
    settings["outline"] = arguments.outline and arguments.outline == "yes"
    return SurfaceInspector.learn(paths, _masks(paths, arguments), dark=dark, **settings)


def run(arguments: Namespace) -> int:
    paths = find_images(arguments.images)
    if arguments.output.suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError(f"{arguments.output} is named like an image: name the recipe *.flawline")
    arguments.output.parent.stat()  # names a missing folder before the wait
    learn = _learn_array if arguments.inspector == "array" else _learn_surface
    limits = parse_limits(arguments.limit)
    spec = arguments.spec and Spec.read(arguments.spec)
    if spec:
        spec._native(arguments.pixel_size_um)  # refuses a missing pixel size before the long wait
    recipe = learn(paths, arguments, pixel_size_um=arguments.pixel_size_um, limits=limits)
    if arguments.sensitivity is not None:
        recipe = recipe.with_sensitivity(arguments.sensitivity)
    if spec:
        recipe = recipe.with_spec(spec)
    recipe = recipe.with_ignore(arguments.always_ignore)
    recipe.save(arguments.output)
    print(f"{arguments.output}: {recipe!r}", *recipe.notes, sep="\n  ")
    if arguments.inspector == "array":
        print(f"  {_picture_of(arguments.output)} shows what was set aside")
    return EXIT_PASS
