"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import argparse
from pathlib import Path

from .. import __version__


def _pair(text: str) -> tuple[float, float]:
    """Not X,Y, which is also how half the world writes one fractional number."""
    try:
        x, _, y = text.lower().partition("x")
        return float(x), float(y or x)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 3.5 or 3.5x7") from None


def _add_images(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGES", help="files, folders or globs")
    parser.add_argument(
        "--ignore",
        type=Path,
        metavar="PATH",
        help="pixels to leave out: a mask picture that is white there",
    )


def _add_recipe_options(parser: argparse.ArgumentParser) -> None:
    _add_images(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="RECIPE")
    parser.add_argument("--pixel-size-um", type=_pair, metavar="X[xY]")
    parser.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="KIND.NAME=VALUE",
        help="an acceptance limit, such as scratch.max_count=2; may be repeated",
    )


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="flawline", description="Optical inspection of display panels and glass."
    )
    parser.add_argument("--version", action="version", version=f"flawline {__version__}")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--threads", type=int, metavar="N", help="default: all cores")
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", parents=[shared], help="learn and inspect simulated parts")
    demo.add_argument("--out", type=Path, default=Path("flawline-demo"), metavar="DIR")

    learn = commands.add_parser("learn", help="make a recipe from good images")
    kinds = learn.add_subparsers(dest="kind", required=True)
    array = kinds.add_parser("array", parents=[shared], help="for a periodic pattern")
    _add_recipe_options(array)
    array.add_argument("--pitch", type=_pair, metavar="X[xY]", help="in pixels; default: found")
    array.add_argument("--method", choices=["paper"], default="paper")
    array.add_argument(
        "--false-alarm-rate", type=float, default=0.01, metavar="RATE", help="per image"
    )

    inspect = commands.add_parser(
        "inspect",
        parents=[shared],
        help="inspect images with a recipe",
        epilog="Exits with 0 if all pass, 1 for defects, 2 for an error or a part not inspected.",
    )
    inspect.add_argument("recipe", type=Path, metavar="RECIPE")
    _add_images(inspect)
    inspect.add_argument("--out", type=Path, metavar="DIR", help="for JSON results and overlays")
    inspect.add_argument("--no-overlays", action="store_true", help="write no pictures")

    info = commands.add_parser("info", parents=[shared], help="describe this machine or a recipe")
    info.add_argument("recipe", type=Path, nargs="?", metavar="RECIPE")
    return parser
