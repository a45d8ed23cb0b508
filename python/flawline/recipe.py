"""What both inspectors are: immutable fields, which are saved as one file and run by the core."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import _core
from .fields import Fields, group, nested
from .io.images import Image, PathLike, open_image, read_mask
from .limits import Limit, limit_fields, stored_limits
from .network.engines import OnnxEngine
from .result import Result
from .scan import Intake, Scan
from .spec.table import Spec
from .teaching.detector import Detector

if TYPE_CHECKING:
    from .teaching.lessons import Labels
    from .teaching.outlook import Outlook

_MODELS = ("network/model", "taught/model")
PixelSize = float | tuple[float, float]
# The detector's settings that are no thresholds. SurfaceInspector explains them.
DETECTION_DEFAULTS: Fields = {
    "polarity": 0,
    "sensitivity": 1.0,
    "min_contrast": 0.0,
    "speck_px": 8,
    "stain_px": 64,
    "max_defects": 1_000_000,
}


def pair(name: str, value: PixelSize) -> np.ndarray:
    """One positive number, or one for x and one for y."""
    values = np.asarray(value, dtype=float)
    if values.shape not in ((), (2,)) or not ((values > 0) & np.isfinite(values)).all():
        raise ValueError(f"{name} is {value!r}, but must be a positive number or an (x, y) pair")
    return np.broadcast_to(values, 2).copy()


def common_fields(
    pixel_size_um: PixelSize | None, limits: Mapping[str, Limit] | None, min_coverage: float
) -> Fields:
    fields = DETECTION_DEFAULTS | nested("thresholds", _core.THRESHOLDS) | limit_fields(limits)
    fields["min_coverage"] = min_coverage
    if pixel_size_um is not None:
        fields["pixel_size_um"] = pair("pixel_size_um", pixel_size_um)
    return fields


class Recipe:
    """An inspector. It never changes: each `with_` method gives a copy."""

    _fields: Fields
    outlook: "Outlook | None" = None  # what to expect of it, if `teach` has just made it

    def inspect(self, image: Image, ignore: Any = None) -> Result:
        """Inspects one image, which is an array or a file's path, and gives its Result.

        `ignore` is a mask that is true where pixels are left out, or the path of such a picture.
        TIFF and .npy files are streamed, and not loaded whole.
        """
        with open_image(image, self._intake.bits) as opened:
            return self.stream(opened.width)._inspect(opened, ignore)

    def stream(self, width: int) -> Scan:
        """Opens a scan of this many pixels across, for rows that arrive bit by bit.

        with recipe.stream(width) as scan:
            for rows in camera:
                scan.push(rows)
        print(scan.result.verdict)
        """
        return Scan(_core.Scan(self._native, width, None, self._backbone), self._intake)

    def teach(
        self,
        images: Image | Iterable[Image],
        labels: "Labels",
        complete: bool = False,
        *,
        backbone: PathLike | None = None,
    ) -> Self:
        """A copy that labels its defects with your classes, in place of any that it was taught.

            taught = recipe.teach("parts", "labels.csv")
            print(taught.outlook)  # what to expect, cross-validated by image

        `images` are files, folders or arrays. `labels` is a table with the columns image, class,
        x0, y0, x1 and y1; a folder of VOC files; or a list of (class, box) for each image. Give
        about twenty boxes of each class. The class "nuisance" marks a false call.

        `complete` says that every defect is marked, so that all other candidates are nuisance.
        `backbone` is a folder with the `model.safetensors` of timm/resnet18.a1_in1k, which
        otherwise comes once from the Hugging Face hub. Teaching needs the `teach` extra.

        The copy gives each defect a `label` and a `confidence`, and finds defects under the
        threshold if the labels call for that. "nuisance" is listed but fails no part, and is given
        only to what is like the false calls that were taught. "unknown" fails the part.
        """
        if not all(map(find_spec, ("huggingface_hub", "onnx", "safetensors"))):
            raise ImportError('teaching needs the teach extra: pip install ".[teach]"')
        from .teaching.course import teach
        from .teaching.lessons import read_parts

        untaught = self._with_fields(self._without("taught"))
        fields, outlook = teach(untaught._detector, read_parts(images, labels), complete, backbone)
        taught = self._with_fields(untaught._fields | nested("taught", fields))
        taught.outlook = outlook
        return taught

    def classify(self, image: Image, boxes: Sequence[Sequence[float]]) -> list[str]:
        """A taught label for each box: one of `classes`, "nuisance" or "unknown".

            taught.classify("part.png", [(40, 60, 90, 75)])  # ["scratch"]

        A box is x0, y0, x1, y1 in pixels, with the ends exclusive. The image is a file or an
        array, with the depth and the channels of those that taught the recipe. Each call reads the
        whole image, so give all its boxes at once.
        """
        from .teaching.asking import classify

        if self._backbone is None:
            raise ValueError("the recipe has no classes yet: teach it first")
        return classify(self._detector, group(self._fields, "taught"), self._backbone, image, boxes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the recipe as one file, which flawline.load reads."""
        _core.save_recipe(self._fields, path)

    def with_limits(self, limits: Mapping[str, Limit]) -> Self:
        """A copy with other limits for the given kinds, as in {"bubble": Limit(max_count=2)}."""
        if self.spec_name is not None:
            raise ValueError("the recipe has a spec, which holds all its limits: change the spec")
        return self._with_fields(self._without("limits") | limit_fields(self.limits | dict(limits)))

    def with_spec(self, spec: Spec) -> Self:
        """A copy that judges by this spec, in place of its limits or its earlier spec."""
        if not isinstance(spec, Spec):
            raise TypeError(f"{spec!r} is no flawline.Spec: read a file with Spec.read")
        return self._with_fields(self._without("limits", "spec") | spec._fields(self.pixel_size_um))

    def with_sensitivity(self, sensitivity: float) -> Self:
        """A copy whose thresholds are those of the recipe divided by this. Over 1 finds more."""
        return self._with_fields(self._fields | {"sensitivity": float(sensitivity)})

    def with_thresholds(self, **thresholds: float) -> Self:
        """A copy with some of its `thresholds` changed, as in with_thresholds(line=50)."""
        if unknown := thresholds.keys() - _core.THRESHOLDS.keys():
            known = ", ".join(_core.THRESHOLDS)
            raise ValueError(f"there is no threshold {min(unknown)!r}: choose from {known}")
        return self._with_fields(self._fields | nested("thresholds", thresholds))

    def with_ignore(self, ignore: Any) -> Self:
        """A copy that always leaves out where this mask is true: an array, a path, or None.

        Images must then have the mask's size. A mask of one row holds for any number of rows.
        """
        fields = self._without("ignore")
        if ignore is None:
            return self._with_fields(fields)
        mask = read_mask(ignore) if isinstance(ignore, str | os.PathLike) else np.atleast_2d(ignore)
        if mask.ndim != 2 or not mask.size:
            raise ValueError(f"the mask has shape {mask.shape}, but must be height x width")
        bits = np.packbits(mask.astype(bool), axis=1)
        return self._with_fields(fields | nested("ignore", {"width": mask.shape[1], "bits": bits}))

    @property
    def ignore(self) -> np.ndarray | None:
        """The mask that `with_ignore` stored, true where pixels are left out; or None."""
        if not (stored := group(self._fields, "ignore")):
            return None
        return np.unpackbits(stored["bits"], axis=1, count=int(stored["width"])).view(bool)

    @property
    def limits(self) -> dict[str, Limit]:
        """The Limit for each kind of defect. Empty if the recipe has a spec."""
        return stored_limits(self._fields) if self.spec_name is None else {}

    @property
    def spec_name(self) -> str | None:
        """The name of the spec that it judges by, or None if it judges by limits."""
        return self._fields.get("spec/name")

    @property
    def sensitivity(self) -> float:
        """What its thresholds are divided by. Over 1 finds more."""
        return float(self._fields["sensitivity"])

    @property
    def thresholds(self) -> dict[str, float]:
        """The detector's thresholds by name, at a sensitivity of 1. The manual lists them."""
        return {name: float(self._fields[f"thresholds/{name}"]) for name in _core.THRESHOLDS}

    @property
    def channels(self) -> int | None:
        """How many the images had that it was learned from; None if it takes any number."""
        return self._intake.channels

    @property
    def pixel_size_um(self) -> tuple[float, float] | None:
        """A pixel's size on the part along x and y, or None if it was not given."""
        size = self._fields.get("pixel_size_um")
        return None if size is None else (float(size[0]), float(size[1]))

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of defects that it was taught."""
        return tuple(self._fields.get("taught/classes", "").splitlines())

    @property
    def notes(self) -> list[str]:
        """What learning and teaching found that its user should know."""
        return [
            n for key in ("notes", "taught/notes") for n in self._fields.get(key, "").splitlines()
        ]

    @cached_property
    def _backbone(self) -> OnnxEngine | None:
        return OnnxEngine(self._fields["taught/model"].tobytes()) if self.classes else None

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self._without("network", "taught"), self._intake)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_fields, (self._fields,)

    def _adopt(self, fields: Fields) -> None:
        self._fields = fields
        # The networks' files are large, and run in Python.
        self._native = _core.Inspector({k: v for k, v in fields.items() if k not in _MODELS})
        names = fields.get("network/categories")
        bits, channels = (
            int(fields.get(name) or fields.get(f"taught/{name}", 0)) or None
            for name in ("bits", "channels")
        )
        categories = tuple(names.split("\n")) if names else ()
        failing = tuple(compress(categories, fields.get("network/fails", ())))
        self._intake = Intake(bits, channels, categories, self.pixel_size_um, failing)

    @classmethod
    def _from_fields(cls, fields: Fields) -> Self:
        recipe = cls.__new__(cls)
        recipe._adopt(fields)
        return recipe

    def _with_fields(self, fields: Fields) -> Self:
        return self._from_fields(fields)

    def _without(self, *groups: str) -> Fields:
        return {k: v for k, v in self._fields.items() if k.partition("/")[0] not in groups}
