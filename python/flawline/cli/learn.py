"""flawline learn"""

from argparse import Namespace
from dataclasses import fields

from ..array.inspector import ArrayInspector
from ..io.paths import find_images
from ..limits import Limit
from . import EXIT_PASS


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


def run(arguments: Namespace) -> int:
    paths = find_images(arguments.images)
    if arguments.output.exists() and any(map(arguments.output.samefile, paths)):
        raise ValueError(f"{arguments.output} is one of the images, and would be overwritten")
    recipe = ArrayInspector.learn(
        paths,
        ignore=arguments.ignore,
        pitch=arguments.pitch,
        pixel_size_um=arguments.pixel_size_um,
        false_alarm_rate=arguments.false_alarm_rate,
        method=arguments.method,
        limits=parse_limits(arguments.limit),
    )
    recipe.save(arguments.output)
    print(f"{arguments.output}: {recipe!r}", *recipe.notes, sep="\n  ")
    return EXIT_PASS
