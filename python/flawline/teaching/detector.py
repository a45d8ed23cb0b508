"""A recipe without its network and its classes: what teaching gets candidates and views from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from .. import _core
from ..fields import Fields
from ..io.images import Image, open_image
from ..result import Box, Result
from ..scan import Intake, Scan

Path = Sequence[tuple[float, float]]
Take = Callable[[list[int], np.ndarray, np.ndarray], None]


def _inspector(fields: Fields, reach: float) -> _core.Inspector:
    return _core.Inspector(fields | {"taught/reach": reach})


class Detector:
    def __init__(self, fields: Fields, intake: Intake) -> None:
        self.fields, self.sensitivity = fields, float(fields["sensitivity"])
        self._intake = intake._replace(categories=())
        self._inspector = cache(partial(_inspector, fields))

    def inspect(self, image: Image, reach: float) -> Result:
        """With the candidates that score down to 1 / reach, and without pictures."""
        with open_image(image, self._intake.bits) as opened:
            native = _core.Scan(self._inspector(reach), opened.width, None)
            result = Scan(native, self._intake)._inspect(opened, None)
        for defect in result.defects:
            defect.score /= 1 if defect.kind == "chip" else reach
            defect.crop = defect.expected_crop = None
        return replace(result, _scores=None)

    def viewing_fields(self, image: Image) -> Fields:
        """How the core is to cut views from images like this one."""
        with open_image(image, self._intake.bits) as opened:
            brightest = 0
            for _, band in opened.bands(self._intake.reads_grey(opened)):
                brightest = max(brightest, int(band.max()))
        return {
            "channels": np.atleast_3d(band).shape[2],
            "bits": 8 * band.itemsize,
            "aligned": "method" not in self.fields,  # an array's pattern gives a direction
            "residual": self.fields.get("method") == "local",
            "grey_step": max(brightest / 255, 1),  # 16-bit files hold 10 to 16 bits of signal
        }

    def cut_views(
        self, viewing: Fields, image: Image, asked: Sequence[tuple[Box, Path]], take: Take
    ) -> None:
        """Calls `take` with some boxes' indices, views and traits, until it has had them all."""
        intake = self._intake._replace(bits=int(viewing["bits"]), channels=int(viewing["channels"]))
        with open_image(image, intake.bits) as opened:
            native = _core.Scan(self._inspector(1), opened.width, None)
            native.watch(viewing, asked, take)
            Scan(native, intake)._inspect(opened, None)
