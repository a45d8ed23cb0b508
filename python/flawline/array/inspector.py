"""The recipe for periodic patterns."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from .. import _core
from ..fields import nested
from ..io.image_set import ImageSet
from ..io.images import Image, PathLike
from ..limits import Limit
from ..recipe import PixelSize, Recipe, common_fields, pair
from ..tails import check_rate, shortfall
from ..threads import one_blas_thread
from .visibility import Visibility

METHODS = ("local", "paper")


class ArrayInspector(Recipe):
    """A recipe for parts whose pattern repeats, such as TFT arrays and colour filters.

    Learn it from good images, and then inspect others with it:

        recipe = ArrayInspector.learn(["good1.png", "good2.png"], pixel_size_um=0.87)
        print(*recipe.notes, sep="\\n")  # what it can see, and what it set aside
        result = recipe.inspect("part.png")
        result.verdict  # "pass", "fail" or "not_inspected"
        result.defects  # each with a box, a score, a cell, a crop and an expected crop
        recipe.save("array.flawline")  # flawline.load reads it back

    `stream` takes a long scan row by row. A recipe never changes, and threads may share it. The
    `with_` methods give a copy, such as a more sensitive one.
    """

    def __init__(self) -> None:
        raise TypeError("an ArrayInspector is made by ArrayInspector.learn or flawline.load")

    @classmethod
    @one_blas_thread()
    def learn(
        cls,
        images: Image | Iterable[Image],
        ignore: Any = None,
        pitch: PixelSize | None = None,
        pixel_size_um: PixelSize | None = None,
        false_alarm_rate: float = 0.01,
        *,
        method: str = METHODS[0],
        limits: Mapping[str, Limit] | None = None,
        picture: PathLike | None = None,
    ) -> Self:
        """Learns the pattern and its thresholds from good images. One large image will do.

        The pattern must repeat along the image's axes, within 5 degrees, and show two periods or
        more. Defects in the images are not learned as good, and `notes` counts them.

        Args:
            images: Arrays or paths, all of one bit depth. A recipe that is learned in colour
                inspects in colour, and refuses grey images.
            ignore: A boolean mask for each image, or one for all. It is true where pixels are
                left out, such as on known defects.
            pitch: The size in pixels after which the pattern repeats, as one number or (x, y).
                It is found if not given.
            pixel_size_um: One number or (x, y). With it, defects get sizes in micrometres.
            false_alarm_rate: The share of good images to fail, over 0 and at most 0.5.
            method: "local" compares every few pixels with a model of good periods. "paper" scores
                whole cells with a QK-SVDD, which is quicker but misses faint and small defects.
            limits: What may pass, such as `{"pattern": Limit(max_count=2)}`. By default any defect
                fails the part.
            picture: A PNG file to write, which shows what was set aside or left out.

        Raises:
            ValueError: If the images show no repeating pattern, or too few periods of it.
        """
        # Imported here, since inspecting needs neither SciPy nor OpenCV.
        from .local import learn_local
        from .paper import learn_paper
        from .pattern import learn_lattice
        from .planting import measure_visibility
        from .set_aside import describe_marks, write_picture
        from .surround import learn_surround
        from .training_set import TrainingSet

        if method not in METHODS:
            raise ValueError(f"method is {method!r}, but must be one of {', '.join(METHODS)}")
        check_rate(false_alarm_rate)
        fields = common_fields(pixel_size_um, limits, min_coverage=0.99)
        fields |= nested("thresholds", dict.fromkeys(_core.SMOOTH_GROUND_THRESHOLDS, 0))
        image_set = ImageSet(images, ignore)
        guide, lattice = learn_lattice(image_set, None if pitch is None else pair("pitch", pitch))
        training = TrainingSet(image_set, lattice, guide)
        if surround := learn_surround(training):
            image_set.leave_out(surround[1])
            guide, lattice = learn_lattice(image_set, lattice["pitch"], guide)
            training = TrainingSet(image_set, lattice, guide)
            fields |= nested("surround", surround[0])
            training.notes.append(
                f"{surround[1].mean():.0%} of the frame is not the array, and is left out"
            )
        fields |= nested("lattice", lattice) | {
            "type": "array",
            "method": method,
            "bits": image_set.bits,
            "channels": image_set.channels,
            "guide_channel": guide,
            "false_alarm_rate": false_alarm_rate,
        }
        fields |= (learn_paper if method == "paper" else learn_local)(training, fields)
        fields |= measure_visibility(training, cls._from_fields(fields))
        notes = [
            str(Visibility(fields)),
            *training.notes,
            describe_marks(training),
            shortfall(len(training.image_indices), false_alarm_rate, "images"),
        ]
        if picture is not None:
            write_picture(training, Path(picture))
        return cls._from_fields(fields | {"notes": "\n".join(filter(None, notes))})

    @property
    def pitch(self) -> tuple[float, float]:
        """The (x, y) size in pixels after which the pattern repeats."""
        x, y = self._fields["lattice/pitch"].tolist()
        return x, y

    @property
    def visibility(self) -> Visibility:
        """The faintest discs, lines, dim regions and mura that were found when planted.

        `visibility[8]` is the contrast in grey levels at which discs of 8 px are found. Check it
        against the faintest defect that matters to you.
        """
        return Visibility(self._fields)

    @property
    def method(self) -> str:
        """How periods are scored: "local" or "paper"."""
        return self._fields["method"]

    def __repr__(self) -> str:
        x, y = self.pitch
        return f"<ArrayInspector: {self.method} method, pitch {x:.2f} x {y:.2f} px>"
