"""flawline inspect"""

import os
import sys
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..batch.folder import open_folder
from ..batch.jobs import Job, Outputs, do_job, failed
from ..batch.running import run_in_order
from ..io.paths import find_images
from ..loading import load_inspector
from ..report.klarf import Lot, class_names, zone_names
from ..spec.table import Spec
from . import EXIT_CODES
from .masks import ignored_share, masks_for, percent


def _tell_of_copies(groups: Iterable[list[str]]) -> None:
    """A camera that hangs may save its last frame again, under the next part's name."""
    if copies := [(name, names[0]) for names in groups for name in names[1:]]:
        more = f", and {len(copies) - 1} more images repeat others" * (len(copies) > 1)
        print(
            f"flawline: {copies[0][0]} is an exact copy of {copies[0][1]}{more}: "
            "if these are different parts, check the camera",
            file=sys.stderr,
        )


def inspect_files(
    recipe: Any,
    paths: list[Path],
    out: Path | None,
    outputs: Outputs,
    ignore: Path | None = None,
    executor: Executor | None = None,
) -> int:
    if outputs.klarf:
        lot = outputs.klarf._replace(classes=class_names(recipe), zones=zone_names(recipe))
        outputs = outputs._replace(klarf=lot)
    jobs = [
        Job(Path(os.path.abspath(path)), str(path), mask)  # noqa: PTH100 (it follows no links)
        for path, mask in zip(paths, masks_for(paths, ignore), strict=True)
    ]
    verdicts: Counter[str] = Counter()
    reused = 0
    by_content: dict[str, list[str]] = defaultdict(list)
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder(out)) if out else None
        jobs = folder.plan(jobs, recipe, outputs) if folder else jobs
        outcomes = run_in_order(do_job, failed, recipe, jobs, paths, executor)
        stack.enter_context(closing(outcomes))
        bar = stack.enter_context(tqdm(jobs, unit=" images", disable=None, leave=False))
        for job, fresh in zip(bar, outcomes, strict=True):
            outcome = folder.store(job, fresh) if folder else fresh
            assert outcome is not None
            verdicts[outcome.verdict] += 1
            reused += fresh is None
            if (digest := outcome.digest or job.done_for) and outcome.verdict == "pass":
                by_content[digest].append(job.shown)
            stream = sys.stderr if outcome.is_error else sys.stdout
            show: Any = bar.write if stream.isatty() else print
            line = f"{job.shown}: {outcome.verdict} ({outcome.reason})"
            if outcome.grade:
                line += f", grade {outcome.grade}"
            if ignore and not outcome.is_error:
                line += f", {percent(ignored_share(job.ignore, outcome.shape))} ignored"
            # In one write, or a decoder's warning from another thread could land inside the line.
            show(f"{line}\n", end="", file=stream)
    _tell_of_copies(by_content.values())
    if len(jobs) > 1:
        counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in EXIT_CODES)
        earlier = f"; {reused} were up to date" if reused else ""
        print(f"{len(jobs)} images: {counts}{earlier}", file=sys.stderr)
    return max(EXIT_CODES[verdict] for verdict in +verdicts)


def _cluster(address: str) -> Any:
    if not find_spec("distributed"):
        raise ImportError("--scheduler needs Dask: install flawline[dask]")
    from distributed import Client

    return Client(address, set_as_default=False)


def run(arguments: Namespace) -> int:
    recipe, paths = load_inspector(arguments.recipe), find_images(arguments.images)
    if arguments.sensitivity is not None:
        recipe = recipe.with_sensitivity(arguments.sensitivity)
    if arguments.spec:
        recipe = recipe.with_spec(Spec.read(arguments.spec))
    if arguments.device != "cpu" or arguments.engine:
        if not hasattr(recipe, "with_device"):
            raise ValueError("--device and --engine are for surface recipes")
        recipe = recipe.with_device(arguments.device, arguments.engine)
    if arguments.klarf and not (arguments.out and recipe.pixel_size_um):
        raise ValueError("--klarf needs --out, and a recipe that was learned with --pixel-size-um")
    given = {"device": arguments.device_id, "slot": arguments.slot}
    given = {name: value for name, value in given.items() if value is not None}
    if given and not arguments.klarf:
        raise ValueError("--device-id and --slot need --klarf")
    lot = Lot(arguments.lot, arguments.step, arguments.recipe.stem, **given)
    if lot.slot < 1:
        raise ValueError(f"--slot is {lot.slot}, but slots count from 1")
    klarf = lot if arguments.klarf else None
    outputs = Outputs(not arguments.no_pictures, klarf, arguments.recipe.stem)
    with ExitStack() as stack:
        client = arguments.scheduler and stack.enter_context(_cluster(arguments.scheduler))
        executor = client.get_executor(pure=False) if client else None
        return inspect_files(recipe, paths, arguments.out, outputs, arguments.ignore, executor)
