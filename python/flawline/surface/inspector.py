"""The recipe for scans of glass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from .. import _core
from ..devices import gpu_index, on_gpu
from ..fields import Fields, group, nested
from ..gpu.choice import choose_engine, open_gpu_engine
from ..io.image_set import ImageSet
from ..io.images import Image, PathLike, open_image
from ..limits import Limit
from ..network.engines import Engine, TileEngine
from ..network.stored import DEFAULT_THRESHOLD, Network, shipped_network
from ..recipe import DETECTION_DEFAULTS, PixelSize, Recipe, common_fields
from ..result import Result
from ..scan import Scan

_POLARITIES = {"both": 0, "bright": 1, "dark": -1}
NetworkChoice = Network | PathLike | None
_NOISE_FLOOR = 0.45  # grey levels, as in the core
_NOISELESS, _BLACK = 0.02, 8  # grey levels
_NOTABLE_SHARE = 0.05  # of the light that is uneven, or of the area that is dusty


def _notes_on(channel: Fields, noiseless_black: bool) -> Iterator[str]:
    if channel["noise"] < _NOISELESS and channel["level"] < _BLACK:
        if not noiseless_black:
            raise ValueError(
                "the scans are black and noiseless, as with the lamp off. If the camera gives "
                "such for good glass, state that with noiseless_black (--noiseless-black)"
            )
        yield "the scans are black and noiseless, so a failed lamp would go unnoticed"
    if channel["unevenness"] > _NOTABLE_SHARE:
        yield f"the light is uneven by {channel['unevenness']:.0%}, so haze as faint goes unnoticed"
    if channel["dusty_share"] > _NOTABLE_SHARE:
        yield "the scans are covered with dense dust or texture, which was learned as noise"


def _network_fields(network: NetworkChoice, classify: str | None, threshold: float) -> Fields:
    if classify not in (None, "defects", "all"):
        raise ValueError(f"classify is {classify!r}, but must be defects or all")
    if network is None:
        if classify:
            raise ValueError("classify needs a network")
        return {}
    if not isinstance(network, Network):
        network = shipped_network() if network == "shipped" else Network.read(network)
    all_tiles = classify == "all" if classify else network.has_own_categories
    return nested("network", network.fields(threshold, all_tiles))


class SurfaceInspector(Recipe):
    """Finds and measures scratches, bubbles, specks and stains. It works with no learning.

        result = flawline.SurfaceInspector(pixel_size_um=3.5).inspect("glass.png")

    `result.verdict` is "pass", "fail" or "not_inspected", `result.reason` says why, and
    `result.defects` lists what was found. By default specks pass and all other kinds fail.
    `learn` gives a calibrated recipe, which also finds wide haze, a wrong light and chips.
    `stream` inspects rows as a camera delivers them. A recipe never changes: each `with_` method
    gives a copy.

    Parameters
    ----------
    pixel_size_um : one number, or (x, y). Without it, sizes are given in pixels only.
    polarity : "both", or only "bright" or "dark" defects.
    sensitivity : over 1 finds more. At 1 the thresholds stand just above the noise.
    min_contrast : in grey levels; fainter defects are not reported.
    speck_px : a shorter defect is a speck.
    stain_px : a compact defect at least this long is a stain, and not a bubble.
    max_few : a tile with more defects has "multiple_defects", and not "few_defects".
    long_scratch_px, large_bubble_px : the sizes from which a tile's scratch is long, and its
        bubble large.
    tilt_deg : a scratch this far from both axes is tilted.
    network : "shipped", None for measurement alone, an ONNX file's path, or a Network.
    classify : which tiles the network sees: those with "defects", or "all". The default is "all"
        for a network with classes of its own, which measurement may not see.
    category_threshold : a tile lists the categories that are more probable than this.
    limits : a flawline.Limit for each kind that is to differ from the default.
    min_coverage : the share of the part that must be inspected for a pass.
    max_defects : a part with more is overloaded, and cannot pass.
    device, engine : where the network runs; see `with_device`.
    """

    _device, _engine = "cpu", ""

    def __init__(
        self,
        pixel_size_um: PixelSize | None = None,
        *,
        polarity: str = "both",
        sensitivity: float = DETECTION_DEFAULTS["sensitivity"],
        min_contrast: float = DETECTION_DEFAULTS["min_contrast"],
        speck_px: float = DETECTION_DEFAULTS["speck_px"],
        stain_px: float = DETECTION_DEFAULTS["stain_px"],
        max_few: int = 3,
        long_scratch_px: float = 40,
        large_bubble_px: float = 15,
        tilt_deg: float = 20,
        network: NetworkChoice = "shipped",
        classify: str | None = None,
        category_threshold: float = DEFAULT_THRESHOLD,
        limits: Mapping[str, Limit] | None = None,
        min_coverage: float = 0.999,
        max_defects: int = DETECTION_DEFAULTS["max_defects"],
        device: str = "cpu",
        engine: str | None = None,
    ) -> None:
        if polarity not in _POLARITIES:
            raise ValueError(f"polarity is {polarity!r}, but must be both, bright or dark")
        settings = {
            "type": "surface",
            "polarity": _POLARITIES[polarity],
            "sensitivity": sensitivity,
            "min_contrast": min_contrast,
            "speck_px": speck_px,
            "stain_px": stain_px,
            "max_few": max_few,
            "long_scratch_px": long_scratch_px,
            "large_bubble_px": large_bubble_px,
            "tilt_deg": tilt_deg,
            "max_defects": max_defects,
        }
        fields = common_fields(pixel_size_um, limits, min_coverage) | settings
        self._adopt(fields | _network_fields(network, classify, category_threshold))
        self._place(device, engine)

    @classmethod
    def learn(
        cls,
        clean_scans: Image | Iterable[Image],
        ignore: Any = None,
        pixel_size_um: PixelSize | None = None,
        *,
        dark: Image | Iterable[Image] | None = None,
        outline: bool | None = None,
        sensor_columns: Iterable[int] = (),
        noiseless_black: bool = False,
        **settings: Any,
    ) -> Self:
        """A recipe that is calibrated on scans of good glass. Read its `notes` afterwards.

        It learns each column's gain, and the light, the noise and the dust to expect. If the scans
        show a whole part, it also learns the part's outline, holes and print. The recipe then
        takes only scans of the same width, bit depth and number of channels.

        Parameters
        ----------
        clean_scans : one or more arrays or paths. For a shaped part, give three or more.
        ignore : a mask that is true where pixels are left out of learning.
        pixel_size_um : one number, or (x, y).
        dark : scans with the lamp off, which tell each column's offset from its gain.
        outline : True insists that the scans show a whole part, and False takes them for an
            endless sheet. By default the scans decide.
        sensor_columns : a line down the clean scans stays a defect, unless one of its columns is
            named here as a fault of the sensor.
        noiseless_black : states that the camera gives black with no noise for good glass. Such
            scans are otherwise refused, since the recipe could not notice a dead lamp.
        settings : any other argument of SurfaceInspector.
        """
        from .dust import dust_thresholds
        from .flat_field import learn_flat_field  # inspecting needs no SciPy
        from .part import learn_part
        from .part_light import PartLight
        from .sightings import find_part

        plain = cls(pixel_size_um, **settings)
        scans = ImageSet(clean_scans, ignore)
        unlit = None if dark is None else ImageSet(dark)
        if unlit is not None:
            unlit.channels = scans.channels  # darkness has no colour to tell them by
        names = [f"channel{channel}" for channel in range(scans.channels)]
        learned: Fields = {"bits": scans.bits, "channels": scans.channels}
        notes, declared = [], list(sensor_columns)
        part = find_part(scans, outline)
        calibrate = PartLight(part).flat_field if part else partial(learn_flat_field, scans)
        for channel, name in enumerate(names):
            flat_field = calibrate(unlit, channel, declared)
            notes += flat_field.pop("note", "").splitlines()
            learned |= nested(name, flat_field | {"noise": 1e6, "dark_share": 1})
        if part:
            learned |= nested("part", learn_part(part, [group(learned, name) for name in names]))
        # What to expect is measured by the inspector itself, through the flat field.
        trial = cls._from_fields(plain._without("network") | learned)
        trial = trial.with_thresholds(dig=0, dark_dig=0)
        done = [trial._scanned(scans.sources[k], scans.masks[k], None) for k in scans.spread(16)]
        for name in done[0]._readings:
            learned[name] = float(np.median([scan._readings[name] for scan in done]))
        channels = [group(learned, name) for name in names]
        noise = max(min(channel["noise"] for channel in channels), _NOISE_FLOOR)
        results = [scan.result for scan in done]
        thresholds, digs = dust_thresholds(results, noise, plain.thresholds)
        kinds = Counter(d.kind for result in results for d in result.defects if d.kind != "speck")
        if found := ", ".join(f"{n} x {kind}" for kind, n in (kinds + Counter(dig=digs)).items()):
            notes.insert(0, f"the scans are not clean: {found}")
        notes += learned.pop("part/notes", "").splitlines()
        notes += [note for channel in channels for note in _notes_on(channel, noiseless_black)]
        if not part and any(channel["dark_share"] > 0 for channel in channels):
            notes.append(
                "no whole part lies within the scans, so its edges are traced in each scan"
            )
        learned |= nested("thresholds", thresholds) | {"notes": "\n".join(dict.fromkeys(notes))}
        return plain._with_fields(plain._fields | learned)

    def with_network(
        self,
        network: NetworkChoice,
        classify: str | None = None,
        category_threshold: float = DEFAULT_THRESHOLD,
    ) -> Self:
        """A copy with another network, or with none. The arguments are SurfaceInspector's."""
        chosen = _network_fields(network, classify, category_threshold)
        return self._with_fields(self._without("network") | chosen)

    def with_device(self, device: str, engine: str | None = None) -> Self:
        """A copy that runs its network on "cpu", "cuda" or "cuda:N". The device is never saved.

        A GPU's `engine` is "tensorrt" or "torch"; by default, the first that is installed.
        """
        moved = self._from_fields(self._fields)
        moved._place(device, engine)
        return moved

    @property
    def device(self) -> str:
        """Where the network runs, such as "cpu" or "cuda:0"."""
        return self._device

    @cached_property
    def network(self) -> Network | None:
        """The network that classifies its tiles, or None."""
        if "network/model" not in self._fields:
            return None
        model = self._fields["network/model"]
        whole = model.base if isinstance(model.base, bytes) else model.tobytes()
        names = self._intake.categories
        passing = (n for n in names if n not in (*_core.CATEGORIES[1:], *self._intake.failing))
        return Network(whole, names, tuple(passing))

    def stream(self, width: int, *, engine: Engine | None = None) -> Scan:
        """Opens a scan that is `width` pixels wide, for rows that arrive a few at a time.

            with recipe.stream(2048) as scan:
                for rows in camera:
                    finished_defects = scan.push(rows)
            print(scan.result.verdict)

        The result is that of `inspect` on the whole image. `engine` runs the network in place of
        the device's own engine.
        """
        return self._open(width, engine, None)

    def inspect(self, image: Image, ignore: Any = None, *, engine: Engine | None = None) -> Result:
        """Inspects one scan, and gives its verdict and its defects.

        `image` is an 8 or 16-bit array with one or more channels, or the path of a file. TIFF and
        .npy files are streamed, so they may be larger than memory. `ignore` is a mask that is true
        where pixels are left out. `engine` runs the network in place of the device's own engine.
        """
        return self._scanned(image, ignore, engine).result

    def __repr__(self) -> str:
        gain = self._fields.get("channel0/gain")
        state = "not calibrated" if gain is None else f"calibrated for {len(gain)} columns"
        state += ", with a part's outline" if "part/edges" in self._fields else ""
        network = (
            f"{len(self.network.categories)} network categories" if self.network else "no network"
        )
        return f"<SurfaceInspector: {state}, {network}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"_device": self._device, "_engine": self._engine}

    def _place(self, device: str, engine: str | None) -> None:
        self._device, self._engine = str(device), choose_engine(str(device), engine)
        if self._device != "cpu" and "network/model" not in self._fields:
            raise ValueError(f"a recipe with no network has nothing to run on {device}")

    def _with_fields(self, fields: Fields) -> Self:
        return self._from_fields(fields).with_device(self._device, self._engine or None)

    def _open(self, width: int, engine: Any, gpu_scan: Any) -> Scan:
        network, index = self.network, gpu_index(self._device)
        if network is not None and index is None:
            engine = engine or TileEngine(network.model)
        elif network is not None and index is not None:
            from ..gpu.tiling import Tiling

            engine = Tiling(
                engine or open_gpu_engine(network, index, self._engine), index, gpu_scan
            )
        return Scan(_core.Scan(self._native, width, engine, self._backbone), self._intake)

    def _scanned(self, source: Image, ignore: Any, engine: Engine | None) -> Scan:
        with open_image(source, self._intake.bits) as image:
            resident = source if on_gpu(source) and image.channels == 1 else None
            scan = self._open(image.width, engine, resident)
            scan._inspect(image, ignore)
            return scan
