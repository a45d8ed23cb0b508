"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import argparse
from pathlib import Path

from .. import __version__

SURFACE_NUMBERS = {
    "min_contrast": "in grey levels; fainter defects are not reported",
    "speck_px": "a shorter defect is a speck",
    "stain_px": "a compact defect this long is a stain, and a shorter one a bubble",
    "max_few": "the most defects in a tile of the category few_defects",
    "long_scratch_px": "where the tile category long_scratch starts",
    "large_bubble_px": "where the tile category large_bubble starts",
    "tilt_deg": "a scratch further than this from both axes is tilted",
    "min_coverage": "the share of the part that must be inspected for a pass",
    "max_defects": "the most that are listed; with more, the part cannot pass",
    "category_threshold": "the probability from which the network gives a category",
}


def _pair(text: str) -> tuple[float, float]:
    """Not X,Y, which is also how half the world writes one fractional number."""
    try:
        x, _, y = text.lower().partition("x")
        return float(x), float(y or x)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 3.5 or 3.5x7") from None


def _add_images(parser: argparse.ArgumentParser, count: str = "+") -> None:
    parser.add_argument("images", nargs=count, metavar="IMAGES", help="files, folders or globs")
    parser.add_argument(
        "--ignore",
        type=Path,
        metavar="PATH",
        help="pixels to leave out: a mask picture that is non-zero there, or boxes in CSV or VOC",
    )


def _add_sensitivity(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--sensitivity", type=float, metavar="N", help=f"over 1 finds more; default: {default}"
    )


def _add_good(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--good",
        action="append",
        metavar="CLASS",
        help="a class of the network that means nothing is wrong; may be repeated",
    )


def _add_recipe_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="RECIPE")
    parser.add_argument(
        "--pixel-size-um", type=_pair, metavar="X[xY]", help="needed for sizes in um or mm"
    )
    _add_sensitivity(parser, "1")
    parser.add_argument(
        "--always-ignore", type=Path, metavar="MASK", help="a mask picture to store in the recipe"
    )
    acceptance = parser.add_mutually_exclusive_group()
    acceptance.add_argument("--spec", type=Path, help="a TOML file of zones, rules and grades")
    acceptance.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="KIND.NAME=VALUE",
        help="an acceptance limit, such as scratch.max_count=2; may be repeated",
    )


def _add_sample_sources(parser: argparse.ArgumentParser) -> argparse._MutuallyExclusiveGroup:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--simulated", type=int, metavar="N", help="this many simulated patches")
    source.add_argument("--scans", nargs="+", metavar="IMAGES", help="labelled by measurement")
    source.add_argument("--classes", type=Path, metavar="DIR", help="a folder for each class")
    source.add_argument("--labels", type=Path, metavar="CSV", help="images with multi-hot labels")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    return source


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
    inspectors = learn.add_subparsers(dest="inspector", required=True)
    array = inspectors.add_parser("array", parents=[shared], help="for a periodic pattern")
    _add_images(array)
    _add_recipe_options(array)
    array.add_argument("--pitch", type=_pair, metavar="X[xY]", help="in pixels; default: found")
    array.add_argument("--method", choices=["local", "paper"], default="local")
    array.add_argument(
        "--false-alarm-rate",
        type=float,
        default=0.01,
        metavar="RATE",
        help="the share of good images to fail; default: 0.01",
    )

    surface = inspectors.add_parser("surface", parents=[shared], help="for scans of glass")
    _add_images(surface, "*")  # --no-calibration needs none
    _add_recipe_options(surface)
    surface.add_argument("--dark", nargs="+", metavar="IMAGES", help="scans with the lamp off")
    surface.add_argument(
        "--sensor-columns",
        nargs="+",
        type=int,
        default=[],
        metavar="X",
        help="columns where a line down the scans is the sensor's fault, and not on the glass",
    )
    surface.add_argument(
        "--noiseless-black",
        action="store_true",
        help="accept scans that are pure black, if the camera shows good glass so",
    )
    surface.add_argument(
        "--no-calibration",
        action="store_true",
        help="store the settings alone, with no images, to suit any camera and width",
    )
    surface.add_argument(
        "--outline",
        choices=["yes", "no"],
        help="whether the scans hold a whole part, or an endless sheet; default: as they look",
    )
    surface.add_argument(
        "--polarity", choices=["both", "bright", "dark"], help="of the defects to look for"
    )
    surface.add_argument(
        "--network",
        metavar="NETWORK.onnx",
        help="a network for the tiles, or none; default: the shipped one",
    )
    surface.add_argument(
        "--classify", choices=["defects", "all"], help="which tiles the network sees"
    )
    _add_good(surface)
    for name, meaning in SURFACE_NUMBERS.items():
        surface.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="N", help=meaning)

    inspect = commands.add_parser(
        "inspect",
        parents=[shared],
        help="inspect images with a recipe",
        epilog="Exits with 0 if all pass, 1 for defects, 2 for an error or a part not inspected.",
    )
    inspect.add_argument("recipe", type=Path, metavar="RECIPE")
    _add_images(inspect)
    _add_sensitivity(inspect, "the recipe's")
    inspect.add_argument("--spec", type=Path, help="to judge by, in place of the recipe's limits")
    inspect.add_argument("--device", default="cpu", help="for the network: cpu, cuda or cuda:N")
    inspect.add_argument("--engine", help="on a GPU: tensorrt, or torch")
    inspect.add_argument("--out", type=Path, metavar="DIR", help="for JSON, CSV and the report")
    inspect.add_argument("--no-pictures", action="store_true", help="no overlays and no crops")
    inspect.add_argument("--klarf", action="store_true", help="also write KLARF 1.2 files")
    inspect.add_argument("--lot", default="LOT", help="KLARF's LotID")
    inspect.add_argument("--step", default="INSPECTION", help="KLARF's StepID")
    inspect.add_argument("--device-id", metavar="PRODUCT", help="KLARF's DeviceID")
    inspect.add_argument("--slot", type=int, metavar="N", help="KLARF's Slot; default: 1")
    inspect.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address"
    )

    judge = commands.add_parser(
        "judge",
        parents=[shared],
        help="grade stored results by a spec, without their images",
        epilog="Exits as inspect does.",
    )
    judge.add_argument("spec", type=Path, metavar="SPEC", help="a TOML file")
    judge.add_argument(
        "results", nargs="+", type=Path, metavar="RESULTS", help="from inspect --out"
    )
    judge.add_argument("--out", type=Path, metavar="DIR", help="for JSON, CSV and the report")

    teach = commands.add_parser("teach", parents=[shared], help="teach a recipe your own classes")
    teach.add_argument("recipe", type=Path, metavar="RECIPE")
    teach.add_argument("images", nargs="+", metavar="IMAGES", help="files, folders or globs")
    teach.add_argument(
        "--labels", type=Path, required=True, metavar="TABLE", help="boxes in CSV, or VOC files"
    )
    teach.add_argument("-o", "--output", type=Path, required=True, metavar="RECIPE")
    teach.add_argument(
        "--complete",
        action="store_true",
        help="every defect is labelled, so all other candidates are nuisance",
    )
    teach.add_argument(
        "--backbone", type=Path, metavar="FOLDER", help="its weights, in place of the model hub"
    )

    trend = commands.add_parser("trend", parents=[shared], help="relate results to the process")
    trend.add_argument("results", nargs="+", type=Path, metavar="DIR", help="from inspect --out")
    trend.add_argument("--parameters", type=Path, metavar="CSV", help="a row for each part")
    trend.add_argument(
        "--order",
        choices=["time", "name"],
        help="order the parts by their files' times or names; needed if the two disagree",
    )
    trend.add_argument(
        "--time-column", metavar="NAME", help="the column of --parameters that orders the parts"
    )
    trend.add_argument("--out", type=Path, metavar="DIR", help="for trend.html and trend.json")

    train = commands.add_parser("train", parents=[shared], help="train or fine-tune ZF-Net")
    _add_sample_sources(train)
    train.add_argument("-o", "--output", type=Path, required=True, metavar="NETWORK.onnx")
    train.add_argument("--recipe", type=Path, help="whose flat field and tile rules to use")
    _add_good(train)
    start = train.add_mutually_exclusive_group()
    start.add_argument(
        "--start", type=Path, metavar="NETWORK.onnx", help="default: the shipped one"
    )
    start.add_argument("--from-scratch", action="store_true")
    train.add_argument("--width", choices=["narrow", "paper"], help="from scratch; default: narrow")
    train.add_argument("--steps", type=int, default=300, metavar="N")
    train.add_argument("--batch-size", type=int, default=32, metavar="N")
    train.add_argument("--optimizer", choices=["adamw", "sgd"], default="adamw")
    train.add_argument("--precision", choices=["int8", "float16", "float32"], default="int8")
    train.add_argument(
        "--hold-out", type=float, default=0.2, metavar="SHARE", help="of the sources"
    )
    train.add_argument("--resume", action="store_true", help="go on from the last checkpoint")

    evaluate = commands.add_parser("evaluate", parents=[shared], help="measure a recipe on labels")
    evaluate.add_argument("recipe", type=Path, metavar="RECIPE", help="or a NETWORK.onnx")
    source = _add_sample_sources(evaluate)
    source.add_argument("--images", nargs="+", help="whole parts, which are good unless boxed")
    evaluate.add_argument(
        "--boxes", type=Path, metavar="PATH", help="CSV, or a folder of VOC files"
    )
    evaluate.add_argument(
        "--strays",
        type=float,
        metavar="N",
        help="quote recall at this many strays an image; default: 0.5",
    )
    evaluate.add_argument(
        "--threshold", type=float, metavar="P", help="of the network; default: the recipe's"
    )
    _add_sensitivity(evaluate, "the recipe's")
    evaluate.set_defaults(seed=None)  # to tell whether it was given
    evaluate.add_argument("--out", type=Path, metavar="DIR", help="for the figures and the plots")

    info = commands.add_parser("info", parents=[shared], help="describe this machine or a recipe")
    info.add_argument("recipe", type=Path, nargs="?", metavar="RECIPE")
    return parser
