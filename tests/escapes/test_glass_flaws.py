"""Kinds of flaw and of bad light in plain glass, each drawn at random. None may pass."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import flawline as fl
from commands import run
from flawline.simulate import Disc, GlassScan, Scratch, glass_scan
from flawline.simulate.glass import dust, log_uniform

SIDE, NOISE = 640, 1.5
PLAIN = fl.SurfaceInspector(network=None)
CAMERA = {"noise": NOISE, "vignetting": 0.15, "column_noise": 0.005}


def scan(seed, flaws=(), height=SIDE, specks_per_megapixel=50, **camera):
    count = round(specks_per_megapixel * SIDE * height / 1e6)
    specks = dust(np.random.default_rng([seed, 9]), count, (SIDE, height), NOISE)
    return GlassScan(SIDE, height, [*specks, *flaws], seed, **CAMERA | camera).image()


def learn(images, **settings):
    return fl.SurfaceInspector.learn(images, network=None, **settings)


@pytest.fixture(scope="module")
def learned():
    return learn([scan(seed) for seed in (1001, 1002, 1003)])


@pytest.fixture(params=["plain", "learned"])
def recipe(request, learned):
    return learned if request.param == "learned" else PLAIN


def draws(count):
    return [(seed, np.random.default_rng(seed)) for seed in range(count)]


def flaws_in(result):
    return [defect for defect in result.defects if defect.kind != "speck"]


def kinds(result):
    return [defect.kind for defect in flaws_in(result)]


def lit(image, gain, black=0):
    """The same glass in another light."""
    return np.rint(black + (image - float(black)) * gain).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("specks_per_megapixel", [0, 50, 350])
def test_good_glass_passes(recipe, specks_per_megapixel):
    for seed in range(8):
        result = recipe.inspect(scan(seed, specks_per_megapixel=specks_per_megapixel))
        assert (result.verdict, result.coverage, flaws_in(result)) == ("pass", 1, [])


def test_beaded_scratches_with_fading_tails_are_whole():
    errors = []
    for seed, rng in draws(100):
        length = rng.uniform(120, 560)
        scratch = Scratch(
            *rng.uniform(315, 325, 2),
            length,
            angle_deg=rng.uniform(0, 180) if seed > 2 else 45 * seed,
            width_px=rng.uniform(1.5, 3.5),
            contrast=NOISE * log_uniform(rng, 8, 30),
            bend_deg=rng.normal(0, 8),
            beading=rng.uniform(0.3, 1),
            blur_px=0.5,
            fade_px=length * rng.uniform(0.1, 0.3),
        )
        (found,) = flaws_in(PLAIN.inspect(scan(seed, [scratch])))
        errors.append([found.length_px / length - 1, found.width_px - scratch.width_px])
    lengths, widths = (np.abs(errors) <= (0.1, 0.5)).mean(axis=0)
    print(f"length within 10%: {lengths:.0%}; width within 0.5 px: {widths:.0%}")
    assert min(lengths, widths) >= 0.95


def dots_along(rng, start, angle, length, gaps, contrast=(15, 60)):
    steps = np.cumsum(rng.uniform(*gaps, 200))
    course = np.array([np.cos(np.radians(angle)), -np.sin(np.radians(angle))])
    return [
        Disc("speck", *(start + step * course), rng.uniform(2, 3.5), rng.uniform(*contrast), 0, 0.5)
        for step in steps[steps <= length]
    ]


@pytest.mark.parametrize("tail", ["faint", "dotted"])
@pytest.mark.parametrize("middle_px", [200, 2400])
def test_tails_count_towards_the_length_in_any_stream(tail, middle_px):
    for seed, rng in draws(3):
        height, angle = middle_px + 1000, rng.uniform(85, 95)
        middle = Scratch(320, height / 2, middle_px, angle, 2, 30)
        if tail == "faint":
            tails = [replace(middle, length_px=middle_px + 800, contrast=0.9 * NOISE)]
        else:
            ends = zip(middle.points[[-1, 0]], (angle, angle + 180), strict=True)
            tails = [d for end in ends for d in dots_along(rng, *end, 400, (8, 25), (7, 11))]
        image = scan(seed, [middle, *tails], height)
        result = PLAIN.inspect(image)
        (found,) = flaws_in(result)
        assert found.length_px == pytest.approx(middle_px + 800, abs=100)
        with PLAIN.stream(SIDE) as stream:
            for rows in np.array_split(image, 11):
                stream.push(rows)
        assert stream.result == result


@pytest.mark.parametrize("gaps", [(6, 10), (20, 20), (40, 40), (10, 40)])
def test_a_row_of_dots_is_one_scratch(recipe, gaps):
    for seed, rng in draws(6):
        angle = rng.uniform(0, 180)
        start = 320 - 200 * np.array([np.cos(np.radians(angle)), -np.sin(np.radians(angle))])
        dots = dots_along(rng, start, angle, 400, gaps)
        (found,) = flaws_in(recipe.inspect(scan(seed, dots)))
        length = np.hypot(dots[0].x - dots[-1].x, dots[0].y - dots[-1].y)
        # Dust that lies in line is one more dot.
        assert found.kind == "scratch" and found.length_px == pytest.approx(length, abs=45)


@pytest.mark.parametrize(("count", "radius"), [(20, 30), (30, 50), (60, 90), (150, 170)])
def test_a_cluster_of_pits_fails(recipe, count, radius):
    for seed, rng in draws(6):
        places = radius * np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count))
        pits = [Disc("speck", 320 + z.real, 300 + z.imag, 2, 30) for z in places]
        result = recipe.inspect(scan(seed, pits, 1500))
        assert result.verdict == "fail" and flaws_in(result)


def test_a_heavy_dig_fails(recipe):
    for seed, rng in draws(6):
        dig = Disc("speck", *rng.uniform(20, 620, 2), rng.uniform(5.5, 7), 255)
        assert kinds(recipe.inspect(scan(seed, [dig]))) == ["bubble"]


@pytest.mark.parametrize(("diameter", "contrast"), [(6.5, 255), (11, 80)])
def test_an_allowed_scratch_hides_no_dig(diameter, contrast):
    lenient = PLAIN.with_limits({"scratch": fl.Limit(max_count=1)})
    for seed, rng in draws(8):
        scratch = Scratch(320, 320, rng.uniform(60, 400), rng.uniform(0, 180), 2, 20)
        dig = Disc("speck", *rng.normal(320, 1, 2), diameter, contrast)
        verdicts = [lenient.inspect(scan(seed, on)).verdict for on in ([scratch], [scratch, dig])]
        assert verdicts == ["pass", "fail"]


def test_a_dark_dig_on_a_bright_ground_fails():
    for seed, rng in draws(6):
        dig = Disc("speck", *rng.uniform(20, 620, 2), rng.uniform(5, 7), -70)
        assert kinds(PLAIN.inspect(scan(seed, [dig], level=180, column_noise=0))) == ["bubble"]


def test_a_dig_is_weighed_against_the_dust_of_good_parts():
    def dusty(seed, contrast, *more):
        places = np.random.default_rng(seed).uniform(0, SIDE, (40, 2))
        specks = [Disc("speck", x, y, 4, contrast) for x, y in places]
        return scan(seed, [*specks, *more], specks_per_megapixel=0)

    dig = Disc("speck", 300, 300, 5, 80)
    fine = learn([dusty(1, 12), dusty(2, 12, dig)])
    assert "1 x dig" in fine.notes[0] and kinds(fine.inspect(dusty(3, 12, dig))) == ["bubble"]
    assert learn(dusty(1, 100)).inspect(dusty(3, 100, dig)).verdict == "pass"


@pytest.mark.parametrize("under", ["scratch", "bubble"])
def test_a_speck_hides_nothing(under):
    for seed, rng in draws(40):
        x, y = rng.uniform(60, 68, 2)
        length, angle, contrast = rng.uniform(12, 30), rng.uniform(0, 180), rng.uniform(12, 40)
        flaw = Scratch(x, y, length, angle, rng.uniform(1.5, 3), contrast)
        if under == "bubble":
            flaw = Disc("bubble", x, y, rng.uniform(10, 16), contrast / 2)
        shift = rng.uniform(-5, 5) * np.exp(-1j * np.radians(angle))
        speck = Disc("speck", x + shift.real, y + shift.imag, rng.uniform(2, 5), 150, 0, 0.5)
        verdicts = [
            PLAIN.inspect(GlassScan(128, 128, flaws, seed, noise=NOISE).image()).verdict
            for flaws in ([flaw], [flaw, speck])
        ]
        assert verdicts == ["fail", "fail"], (flaw, speck)


@pytest.mark.parametrize(("level", "sign"), [(37, 1), (200, -1)])
def test_no_density_of_dust_passes(level, sign):
    for seed, density in enumerate(np.geomspace(1500, 250_000, 9)):
        rng = np.random.default_rng(seed)
        specks = rng.poisson(density / 1e6, (SIDE, SIDE)) * rng.uniform(60, 90, (SIDE, SIDE))
        image = scan(seed, level=level) + sign * cv2.GaussianBlur(specks, (0, 0), 1)
        assert PLAIN.inspect(image.clip(0, 255).astype(np.uint8)).verdict != "pass", density


@pytest.mark.parametrize("axis", [0, 1])
def test_a_band_of_haze_does_not_pass(learned, axis):
    for seed, rng in draws(8):
        image = scan(seed, height=1500)
        places = np.indices(image.shape)[axis] / image.shape[axis] - rng.uniform(0.3, 0.7)
        band = np.exp(-0.5 * (places * image.shape[axis] / rng.uniform(40, 170)) ** 2)
        assert learned.inspect(lit(image, 1 + rng.uniform(0.2, 0.4) * band)).verdict != "pass"


def test_a_rollers_mark_is_not_learned():
    for seed, rng in draws(6):
        x, width = rng.uniform(2, SIDE - 2), log_uniform(rng, 1.5, 30)
        mark = Scratch(x, 320, 900, 90, width, rng.choice([-1, 1]) * rng.uniform(6, 20))
        recipe = learn(scan(seed + 100, [mark]))
        assert recipe.inspect(scan(seed, [mark])).verdict == "fail"
        assert recipe.inspect(scan(seed)).verdict == "pass"
        first, _, last = recipe.notes[1].split("columns ")[1].split(",")[0].partition(" to ")
        assert int(first) <= x <= int(last or first) + 1
        declared = learn(scan(seed + 100, [mark]), sensor_columns=[int(x)])
        assert declared.inspect(scan(seed, [mark])).verdict == "pass" and not declared.notes


def test_a_sensor_column_must_be_in_the_scan():
    with pytest.raises(ValueError, match="no column from 0 to 639"):
        learn(scan(0), sensor_columns=[SIDE])


@pytest.mark.parametrize("x", [0.5, 1.5, 3, SIDE - 2, SIDE - 0.5])
@pytest.mark.parametrize("contrast", [-20, 8, 60])
def test_a_line_in_the_outermost_columns_fails(recipe, x, contrast):
    assert "scratch" in kinds(recipe.inspect(scan(0, [Scratch(x, 320, 400, 90, 1, contrast)])))


@pytest.mark.parametrize("count", [1, 3, 20, 100])
@pytest.mark.parametrize("fault", ["unlit", "repeated"])
def test_rows_that_show_nothing_are_not_inspected(recipe, fault, count):
    for seed, rng in draws(3):
        image = scan(seed, height=3000)
        top = int(rng.integers(1500, 2800))
        source = top - int(rng.integers(count, 1500))
        image[top : top + count] = (
            scan(seed, height=count, specks_per_megapixel=0, level=2, noise=0.7)
            if fault == "unlit"
            else image[source : source + count]
        )
        result = recipe.inspect(image)
        assert result.verdict == "not_inspected", result.reason
        rim = 3 if count > 8 and fault == "unlit" else 0  # passes for the edge of a part
        assert (result.status_map()[top + rim : top + count - rim] == fl.Status.NOT_INSPECTED).all()


@pytest.mark.parametrize(("black", "light"), [(0, 3), (16, 4), (100, 10), (200, 30)])
def test_a_recipe_never_passes_its_own_dark(black, light):
    def camera(seed, level):
        return GlassScan(SIDE, SIDE, seed=seed, level=level, noise=1).image()

    recipe = learn(camera(1, black + light), dark=camera(2, black))
    assert recipe.inspect(camera(3, black + light)).verdict == "pass"
    assert recipe.inspect(camera(4, black)).verdict == "not_inspected"


def test_learning_refuses_scans_like_the_dark_ones():
    with pytest.raises(ValueError, match="is the lamp on"):
        learn(GlassScan(256, 256, level=16).image(), dark=GlassScan(256, 256, (), 1, 16).image())


@pytest.mark.parametrize("bits", [8, 16])
def test_a_dim_scan_needs_signs_of_light(bits):
    def inspect(specks, vignetting):
        return PLAIN.inspect(
            scan(0, (), SIDE, specks, level=14, noise=1, vignetting=vignetting, bits=bits)
        )

    assert inspect(0, 0).verdict == "not_inspected" and "learn" in inspect(0, 0).reason
    assert inspect(50, 0).verdict == inspect(0, 0.2).verdict == "pass"


@pytest.mark.parametrize("end", [0.7, 0.85, 1.2, 1.4])
def test_slow_drift_is_followed_and_reported(learned, end):
    gains = np.linspace(1, end, 6000)[:, np.newaxis]
    result = learned.inspect(lit(scan(0, height=6000), gains))
    assert result.verdict == "pass" and "drifted" in result.reason
    faint = Scratch(300, 5800, 100, 30, 2, 3 * NOISE)
    assert kinds(learned.inspect(lit(scan(0, [faint], 6000), gains))) == ["scratch"]


def test_a_lamp_that_fades_out_is_not_followed(learned):
    image = lit(scan(0, height=9000), np.linspace(1, 0.52, 9000)[:, np.newaxis])
    assert learned.inspect(image).verdict == "not_inspected"


def compressed(image, quality):
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize("quality", [30, 50, 75, 85, 90, 95])
@pytest.mark.parametrize("noise", [0.6, 1, 2, 4])
def test_compression_is_no_flaw_and_hides_no_clear_one(quality, noise):
    def inspect(flaws):
        image = scan(quality, flaws, specks_per_megapixel=0, noise=noise)
        return PLAIN.inspect(compressed(image, quality)[3:, 5:])

    good = inspect([])
    keeps_its_noise = quality >= {0.6: 95, 1: 90, 2: 75, 4: 50}[noise]
    assert good.verdict == ("pass" if keeps_its_noise else "not_inspected")
    assert not flaws_in(good) and ("compression" in good.reason) != keeps_its_noise
    assert "scratch" in kinds(inspect([Scratch(300, 300, 200, 30, 3, 40)]))


def test_the_command_line_states_facts_of_the_camera(tmp_path):
    marked, black, saved = (tmp_path / name for name in ("marked.png", "black.png", "r.flawline"))
    cv2.imwrite(str(marked), scan(0, [Scratch(200.5, 320, 900, 90, 1, -15)]))
    cv2.imwrite(str(black), np.zeros((SIDE, SIDE), np.uint8))
    for image, fact in ((marked, ["--sensor-columns", "200"]), (black, ["--noiseless-black"])):
        assert run("learn", "surface", image, "-o", saved, "--network", "none", *fact) == 0
        assert fl.load(saved).inspect(image).verdict == "pass"
    assert run("learn", "surface", black, "-o", saved) == 2


@pytest.mark.parametrize("axes", [[0], [1], [0, 1]], ids=["across", "along", "round"])
@pytest.mark.parametrize("level", [40, 170])
def test_wide_haze_does_not_pass_without_a_calibration(axes, level):
    side = 2048
    for seed, rng in draws(4):
        image = GlassScan(side, side, [], seed, level=level, **CAMERA | {"column_noise": 0}).image()
        places = np.ogrid[:side, :side]
        squares = sum((places[axis] - rng.uniform(0.3, 0.7) * side) ** 2 for axis in axes)
        haze = np.exp(-0.5 * squares / rng.uniform(130, 200) ** 2)  # 300 to 470 px at half height
        result = PLAIN.inspect(lit(image, 1 + rng.choice([-1, 1]) * rng.uniform(0.2, 0.4) * haze))
        assert PLAIN.inspect(image).verdict == "pass"
        assert result.verdict == "fail" or "haze" in result.reason


def test_haze_is_noticed_anywhere_in_a_long_scan():
    image, rows = scan(0, height=20_000), np.arange(20_000)[:, np.newaxis]
    for middle in (4000, 8200, 19_000):
        result = PLAIN.inspect(lit(image, 1 + 0.15 * np.exp(-0.5 * ((rows - middle) / 500) ** 2)))
        assert result.verdict == "not_inspected" and "haze" in result.reason


@pytest.mark.parametrize("centre", [0.3, 0.5])
def test_a_lenss_shading_and_a_drifting_lamp_are_no_haze(centre):
    y, x = np.ogrid[:1500, :2048]
    lens = 1 / (1 + ((x - centre * 2048) ** 2 + (y - 750) ** 2) / 2800**2) ** 2
    image = GlassScan(2048, 1500, level=120, noise=NOISE).image()
    for light in (lens, 1 - 0.2 * y / 1500):
        assert PLAIN.inspect(lit(image, light)).verdict == "pass"


@pytest.mark.parametrize(("pitch", "degrees"), [(38, 0), (38, 20), (30, 0), (41, 45)])
def test_a_grid_of_dots_is_a_stain_and_no_scratches(pitch, degrees):
    steps = np.arange(-5, 6) * pitch
    places = (steps + 1j * steps[:, np.newaxis]).ravel() * np.exp(1j * np.radians(degrees))
    dots = [Disc("speck", 320 + z.real, 500 + z.imag, 3, 30) for z in places]
    result = PLAIN.inspect(scan(0, dots, 1000, specks_per_megapixel=0))
    assert result.verdict == "fail" and kinds(result) == ["stain"]


@pytest.mark.parametrize("column", [496, 512, 513, 519, 600])
@pytest.mark.parametrize("gain", [0.5, 0.75, 0.82, 1.18, 1.25, 1.5])
def test_a_step_too_large_for_a_cameras_taps(column, gain):
    image = glass_scan(1024, 768, 9).image().astype(float)
    image[:, column:] *= gain
    assert PLAIN.inspect(image.round().astype("u1")).verdict == "fail"
