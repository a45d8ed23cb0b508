"""The training loop: augmentation, schedule, checkpoints."""

import io
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader
from tqdm import tqdm

from .. import _core
from ..io.atomic import write_atomically
from ..network.architecture import Layers
from ..network.zfnet import ZFNet
from .quantising import input_steps
from .samples import STEPS, Dataset, View
from .scaffold import Scaffold, defect_map

_CHECKPOINT_SECONDS = 60
_PAPER_SGD = {"lr": 0.001, "momentum": 0.9}
_PLAIN_SHARE = 0.04  # of the steps from scratch, taken without the scaffolding
_SCAFFOLD_RATE, _PLAIN_RATE = 3e-3, 2e-5  # AdamW's, at their peaks
_STEPS_PER_LOOK = 20  # looking at the loss waits for the GPU


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int = 32
    optimizer: str = "adamw"  # or "sgd", with the paper's settings
    seed: int = 0
    precision: str = "int8"  # which is trained with its rounding; or "float16", "float32"
    width: str = "narrow"  # from scratch; one of architecture.WIDTHS


class Trained(NamedTuple):
    layers: Layers
    input_steps: list[float]  # empty unless it is for int8


def _batch(data: Dataset, schedule: Schedule, step: int, with_maps: bool) -> list[torch.Tensor]:
    # Drawn from the step's own seed, so that a resumed run sees what an unbroken one would.
    rng, rows = np.random.default_rng([schedule.seed, step]), []
    for index in rng.integers(len(data.samples), size=schedule.batch_size):
        sample = data.samples[index]
        view = View.choose(sample, rng)
        maps = [defect_map(data.rules, view.shapes(sample.shapes or []))] if with_maps else []
        rows.append([view.pixels(sample.patch)[np.newaxis], data.labels(sample, view), *maps])
    return [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]


@dataclass(frozen=True)
class _Batches(torch.utils.data.Dataset):
    data: Dataset
    schedule: Schedule
    with_maps: bool

    def __getitem__(self, step: int) -> list[torch.Tensor]:
        return _batch(self.data, self.schedule, step, self.with_maps)


def _loss(
    model: nn.Module, tiles: torch.Tensor, labels: torch.Tensor, maps: torch.Tensor | None = None
) -> torch.Tensor:
    # Where bfloat16 is emulated, it is slower than float32.
    in_hardware = tiles.is_cuda or torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(tiles.device.type, torch.bfloat16, enabled=in_hardware):
        logits, mapped = model((tiles / STEPS).to(memory_format=torch.channels_last))
    loss = functional.binary_cross_entropy_with_logits(logits.float(), labels)
    if maps is None:
        return loss
    counted = mapped[:, -1].float().sigmoid().sum(dim=(1, 2))
    miscount = functional.smooth_l1_loss(counted, maps[:, -1].sum(dim=(1, 2)), beta=0.5)
    placed = functional.binary_cross_entropy_with_logits(mapped.float(), maps.clamp(max=1))
    return loss + 12 * placed + 0.05 * miscount


def _optimise(
    model: Scaffold | ZFNet,
    data: Dataset,
    schedule: Schedule,
    steps: range,
    rates: tuple[float, float],
    checkpoint: Path | None,
) -> Layers:
    """`rates` are AdamW's peak learning rates for the convolutions and for the dense layers."""
    on_gpu = torch.backends.cudnn.benchmark = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    parameters = list(model.parameters())
    if schedule.optimizer == "sgd":
        optimiser: torch.optim.Optimizer = torch.optim.SGD(parameters, **_PAPER_SGD)  # type: ignore[arg-type]
    else:
        groups = [[p for p in parameters if (p.ndim == 2) == dense] for dense in (False, True)]
        optimiser = torch.optim.AdamW(
            [{"params": g} for g in groups], betas=(0.9, 0.98), weight_decay=0.03, fused=on_gpu
        )
    run = repr((asdict(schedule), data.categories, len(data.samples), device))
    first = steps.start
    if checkpoint is not None and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        if saved["run"] != run:
            raise ValueError(f"{checkpoint} is from a run with other settings, samples or device")
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["step"]

    with_maps = isinstance(model, Scaffold) and data.samples[0].shapes is not None
    remaining = range(first, steps.stop)
    batches = DataLoader(
        _Batches(data, schedule, with_maps),
        batch_size=None,
        sampler=remaining,
        num_workers=min(_core.get_threads() - 1, len(remaining) // 100) if on_gpu else 0,
        pin_memory=on_gpu,
    )
    losses, due = [], time.monotonic() + _CHECKPOINT_SECONDS
    bar = tqdm(batches, type(model).__name__, unit=" steps", mininterval=1)
    for step, batch in zip(remaining, bar, strict=True):
        done = (step - steps.start + 0.5) / len(steps)
        if schedule.optimizer != "sgd":
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(done / 0.03, 1, (1 - done) / 0.7)
        loss = _loss(model, *(part.to(device, non_blocking=True) for part in batch))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 2)
        optimiser.step()
        losses.append(loss.detach())
        saving = time.monotonic() > due or step == steps.stop - 1
        if saving or len(losses) == _STEPS_PER_LOOK:
            average, losses = torch.stack(losses).mean().item(), []
            if not math.isfinite(average):
                raise ValueError(f"training diverged by step {step}")
            bar.set_postfix_str(f"loss {average:.4f}", refresh=False)
        if saving:
            due = time.monotonic() + _CHECKPOINT_SECONDS
        if saving and checkpoint is not None:
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save(state | {"step": step + 1, "run": run}, content := io.BytesIO())
            write_atomically(checkpoint, content.getvalue())
    return model.layers()


def _with_outputs_for(
    categories: tuple[str, ...], layers: Layers, known: tuple[str, ...]
) -> Layers:
    *body, (known_weight, known_bias) = layers
    weight = np.zeros((len(categories), known_weight.shape[1]), np.float32)
    bias = np.full(len(weight), -1, np.float32)
    for row, name in enumerate(categories):
        if name in known:
            weight[row], bias[row] = known_weight[known.index(name)], known_bias[known.index(name)]
    return [*body, (weight, bias)]


def train(
    data: Dataset,
    schedule: Schedule,
    start: tuple[Layers, tuple[str, ...]] | None,
    checkpoints: Path | None = None,
) -> Trained:
    """Fine-tunes `start`, a network's layers and categories, or trains from scratch.

    It goes on from the files in the `checkpoints` folder, if there are any.
    """
    if schedule.steps < 1 or schedule.batch_size < 1:
        raise ValueError("the steps and the batch size must be at least 1")
    torch.manual_seed(schedule.seed)
    early, late = (checkpoints and checkpoints / f"{name}.pt" for name in ("scaffold", "plain"))
    plain_from = 0
    if start is None:
        plain_from = schedule.steps - int(_PLAIN_SHARE * schedule.steps)
        scaffold, rates = Scaffold(len(data.categories), schedule.width), (_SCAFFOLD_RATE,) * 2
        layers = _optimise(scaffold, data, schedule, range(plain_from), rates, early)
        rates = (_PLAIN_RATE,) * 2
    else:
        layers = _with_outputs_for(data.categories, *start)
        rates = (4e-5, 4e-5) if set(data.categories) <= set(start[1]) else (1e-4, 5e-4)
    rounding = input_steps(layers, data) if schedule.precision == "int8" else []
    model, steps = ZFNet(layers, rounding), range(plain_from, schedule.steps)
    return Trained(_optimise(model, data, schedule, steps, rates, late), rounding)
