"""The training loop: augmentation, schedule, checkpoints."""

import io
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import trange

from ..io.atomic import write_atomically
from .architecture import Layers
from .narrow import NarrowNet, defect_map
from .samples import Dataset, View
from .zfnet import ZFNet

_CHECKPOINT_SECONDS = 60
_PAPER_SGD = {"lr": 0.001, "momentum": 0.9}
_WIDE_SHARE = 0.005  # of the steps from scratch, taken at full width


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int = 32
    optimizer: str = "adamw"  # or "sgd", with the paper's settings
    seed: int = 0


def _batch(data: Dataset, schedule: Schedule, step: int, with_maps: bool) -> list[torch.Tensor]:
    # Drawn from the step's own seed, so that a resumed run sees what an unbroken one would.
    rng, rows = np.random.default_rng([schedule.seed, step]), []
    for index in rng.integers(len(data.samples), size=schedule.batch_size):
        sample = data.samples[index]
        view = View.choose(sample, rng)
        maps = [defect_map(data.rules, view.shapes(sample.shapes or []))] if with_maps else []
        rows.append([*data.crop(sample, view), *maps])
    return [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]


def _loss(
    model: nn.Module, tiles: torch.Tensor, labels: torch.Tensor, maps: torch.Tensor | None = None
) -> torch.Tensor:
    with torch.autocast("cuda", torch.bfloat16, enabled=tiles.is_cuda):
        logits, mapped = model(tiles.contiguous(memory_format=torch.channels_last))
    loss = functional.binary_cross_entropy_with_logits(logits.float(), labels)
    if maps is None:
        return loss
    counted = mapped[:, -1].float().sigmoid().sum(dim=(1, 2))
    miscount = functional.smooth_l1_loss(counted, maps[:, -1].sum(dim=(1, 2)), beta=0.5)
    placed = functional.binary_cross_entropy_with_logits(mapped.float(), maps.clamp(max=1))
    return loss + 12 * placed + 0.05 * miscount


def _optimise(
    model: NarrowNet | ZFNet,
    data: Dataset,
    schedule: Schedule,
    steps: range,
    rates: tuple[float, float],
    checkpoint: Path | None,
) -> Layers:
    """`rates` are AdamW's peak learning rates for the convolutions and for the dense layers."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    parameters = list(model.parameters())
    if schedule.optimizer == "sgd":
        optimiser: torch.optim.Optimizer = torch.optim.SGD(parameters, **_PAPER_SGD)  # type: ignore[arg-type]
    else:
        groups = [[p for p in parameters if (p.ndim == 2) == dense] for dense in (False, True)]
        optimiser = torch.optim.AdamW(
            [{"params": g} for g in groups], betas=(0.9, 0.98), weight_decay=0.03
        )
    run = repr((asdict(schedule), data.categories, len(data.samples)))
    first = steps.start
    if checkpoint is not None and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        if saved["run"] != run:
            raise ValueError(f"{checkpoint} is from a run with other settings or samples")
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["step"]

    with_maps = isinstance(model, NarrowNet) and data.samples[0].shapes is not None
    average, due = math.nan, time.monotonic() + _CHECKPOINT_SECONDS
    bar = trange(first, steps.stop, desc=type(model).__name__, unit=" steps", mininterval=1)
    for step in bar:
        done = (step - steps.start + 0.5) / len(steps)
        if schedule.optimizer != "sgd":
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(done / 0.03, 1, (1 - done) / 0.7)
        loss = _loss(model, *(part.to(device) for part in _batch(data, schedule, step, with_maps)))
        if not loss.isfinite():
            raise ValueError(f"training diverged at step {step}")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 2)
        optimiser.step()
        average = loss.item() if math.isnan(average) else 0.98 * average + 0.02 * loss.item()
        bar.set_postfix_str(f"loss {average:.4f}", refresh=False)
        if checkpoint is not None and (time.monotonic() > due or step == steps.stop - 1):
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save(state | {"step": step + 1, "run": run}, content := io.BytesIO())
            write_atomically(checkpoint, content.getvalue())
            due = time.monotonic() + _CHECKPOINT_SECONDS
    return model.layers()


def train(
    data: Dataset,
    schedule: Schedule,
    start: tuple[Layers, tuple[str, ...]] | None,
    checkpoints: Path | None = None,
) -> Layers:
    """Fine-tunes `start`, a network's layers and categories, or trains from scratch.

    It goes on from the files in the `checkpoints` folder, if there are any.
    """
    if schedule.steps < 1 or schedule.batch_size < 1:
        raise ValueError("the steps and the batch size must be at least 1")
    torch.manual_seed(schedule.seed)
    narrow_file, wide_file = (checkpoints and checkpoints / f"{n}.pt" for n in ("narrow", "wide"))
    if start is None:
        widen_at = schedule.steps - int(_WIDE_SHARE * schedule.steps)
        narrow = NarrowNet(len(data.categories))
        layers = _optimise(narrow, data, schedule, range(widen_at), (4e-3, 4e-3), narrow_file)
        return _optimise(
            ZFNet(layers), data, schedule, range(widen_at, schedule.steps), (1e-6, 1e-6), wide_file
        )
    (*body, (known_weight, known_bias)), known = start
    weight = np.zeros((len(data.categories), known_weight.shape[1]), np.float32)
    bias = np.full(len(weight), -1, np.float32)
    for row, name in enumerate(data.categories):
        if name in known:
            weight[row], bias[row] = known_weight[known.index(name)], known_bias[known.index(name)]
    rates = (1e-5, 1e-5) if set(data.categories) <= set(known) else (1e-4, 5e-4)
    return _optimise(
        ZFNet([*body, (weight, bias)]), data, schedule, range(schedule.steps), rates, wide_file
    )
