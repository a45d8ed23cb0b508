"""What --ignore means for each image."""

from functools import partial
from pathlib import Path
from typing import Any

from ..io.boxes import box_mask, holds_boxes, read_boxes
from ..io.images import read_image


def masks_for(images: list[Path], ignore: Path | None) -> list[Any]:
    if ignore is not None and holds_boxes(ignore):
        return [partial(box_mask, boxes) for boxes in read_boxes(ignore, images)]
    return [ignore and read_image(ignore) > 0] * len(images)
