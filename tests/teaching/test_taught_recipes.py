"""What a taught recipe says of parts that it has not seen."""

import pickle

import numpy as np
import pytest

import flawline as fl
from flawline.simulate import Disc, GlassScan, Scratch, tft_array
from taught_parts import NAMES, label_at, part, parts

DUST = [Disc("speck", 40 * k, 350, 3, 40, blur_px=0.5) for k in (2, 5, 9)]


def test_classes_and_false_calls(taught):
    image, labels = part(50)
    result = taught.inspect(image)
    names, boxes = map(list, zip(*labels, strict=True))
    assert [label_at(result, box) for box in boxes] == taught.classify(image, boxes) == names
    assert all(d.rejected == (d.label != "nuisance") and d.confidence > 0.5 for d in result.defects)
    assert (result.verdict, taught.classes) == ("fail", ("hair", "pit"))


def test_a_recognised_defect_outranks_a_false_call_of_its_strength(taught):
    image, _ = part(50)
    both = zip(
        taught.inspect(image).defects, fl.SurfaceInspector().inspect(image).defects, strict=True
    )
    gains = {(after.label, round(after.score / before.score, 6)) for after, before in both}
    assert gains == {("hair", 3), ("pit", 3), ("nuisance", 1)}


def test_a_part_with_only_nuisance_and_dust_passes_and_lists_them(taught):
    image, _ = part(51, ["nuisance"] * 3, DUST)
    assert fl.SurfaceInspector().inspect(image).verdict == "fail"
    result = taught.inspect(image)
    assert result.verdict == "pass"
    assert sorted(d.label for d in result.defects) == ["nuisance"] * 3 + ["speck"] * 3
    few = taught.with_limits({"speck": fl.Limit(max_count=2)})
    assert few.inspect(image).verdict == "fail"


@pytest.mark.parametrize(
    "worse",
    [
        Disc("bubble", 200, 200, 45, 35, hollow=1),
        Disc("bubble", 200, 200, 19, 200, hollow=1),
        Disc("stain", 200, 200, 150, -20),
    ],
    ids=["a larger ring", "a stronger ring", "a stain"],
)
def test_what_is_unlike_the_examples_is_unknown_and_fails_any_spec(taught, worse):
    image, _ = part(52, [], [worse])
    result = taught.with_spec(fl.Spec([{"allow": True}])).inspect(image)
    assert (result.verdict, label_at(result, worse.box)) == ("fail", "unknown")
    allowed = fl.Spec([{"allow": True}, {"label": "unknown", "allow": True}])
    untaught = fl.SurfaceInspector(5).with_spec(fl.Spec([{"allow": True}])).inspect(image)
    assert allowed.judge(result).verdict == untaught.verdict != "fail"


def marks(seed, *kinds):
    """Two kinds of false call, whose sizes and strengths together span those of the others."""
    rng, flaws = np.random.default_rng(seed), []
    for k, kind in enumerate(kinds):
        x, y, jitter = 90 + 150 * (k % 3), 90 + 170 * (k // 3), rng.uniform(0.9, 1.1)
        angle = rng.uniform(0, 180)
        flaws.append(
            {
                "wipe": Scratch(x, y, 110 * jitter, angle, 2.5, 14),
                "dot": Disc("bubble", x, y, 12 * jitter, 140),
                "stain": Disc("stain", x, y, 70 * jitter, -20),
                "deep wipe": Scratch(x, y, 110 * jitter, angle, 2.5, 30),
                "large dot": Disc("bubble", x, y, 25 * jitter, 100),
                "ring": Disc("bubble", x, y, 22 * jitter, 60, hollow=1),
            }[kind]
        )
    names = ["nuisance" if kind in ("wipe", "dot") else kind for kind in kinds]
    labels = [(name, one.box) for name, one in zip(names, flaws, strict=True)]
    return GlassScan(480, 400, flaws, seed).image(), labels


def test_a_class_that_was_never_shown_is_not_taken_for_nuisance(backbone):
    lessons = (marks(seed, *["wipe", "dot"] * 2, "stain") for seed in range(6))
    taught = fl.SurfaceInspector(network=None).teach(*zip(*lessons, strict=True), backbone=backbone)
    for seed in range(20, 24):
        assert taught.inspect(marks(seed, *["wipe", "dot"] * 3)[0]).verdict == "pass"
        image, labels = marks(seed, "deep wipe", "large dot", "ring")
        result = taught.inspect(image)
        assert [label_at(result, box) for _, box in labels] == ["unknown"] * 3


def test_false_calls_go_when_nearly_all_the_examples_are_of_one_kind(backbone):
    lessons = [part(seed, ["nuisance"] * 5 + ["pit"] * (seed < 2)) for seed in range(4)]
    taught = fl.SurfaceInspector(network=None).teach(*zip(*lessons, strict=True), backbone=backbone)
    images, _ = parts(range(20, 23), ["nuisance"] * 6)
    assert [d.label for image in images for d in taught.inspect(image).defects] == ["nuisance"] * 18


def test_examples_at_one_angle_stand_for_all_and_dismiss_nothing(backbone, tmp_path):
    def lines(seed, angle):
        widths, rng = {"fine": 2, "coarse": 7}, np.random.default_rng(seed)
        length, contrast = rng.uniform(120, 180), rng.uniform(30, 50)
        flaws = [
            Scratch(120 + 240 * k, 120, length, angle, w, contrast)
            for k, w in enumerate(widths.values())
        ]
        labels = [(name, one.box) for name, one in zip(widths, flaws, strict=True)]
        return GlassScan(480, 240, flaws, seed).image(), labels

    lessons = zip(*(lines(seed, seed) for seed in range(6)), strict=True)
    fl.SurfaceInspector(network=None).teach(*lessons, backbone=backbone).save(tmp_path / "r")
    for angle in (20, 45, 90, 120):
        image, labels = lines(9, angle)
        result = fl.load(tmp_path / "r").inspect(image)
        assert [label_at(result, box) for _, box in labels] == ["fine", "coarse"]


def test_rules_take_labels(taught):
    result = taught.inspect(part(53, ["pit", "pit", "nuisance"], DUST)[0])

    def verdict(*rules):
        return fl.Spec([{"kind": "speck", "allow": True}, *rules]).judge(result).verdict

    assert verdict({"label": "hair", "allow": True}) == "fail"
    assert verdict({"label": "pit", "max_count": 1}) == "fail"
    assert verdict({"label": "pit", "max_count": 2}) == "pass"
    assert verdict({"kind": "bubble", "max_count": 2}) == "pass"
    assert verdict({"allow": True}, {"label": "pits", "max_count": 0}) == "not_inspected"
    assert verdict({"allow": True}, {"label": "nuisance", "max_count": 0}) == "fail"


@pytest.mark.parametrize("dust_is_marked", [True, False])
def test_a_class_of_specks_fails_though_dust_is_allowed(backbone, dust_is_marked):
    def dusty(seed, signs):
        specks = [Disc("speck", 60 + 70 * k, 99, 4, 30 * sign) for k, sign in enumerate(signs)]
        names = ["inclusion" if sign < 0 else "nuisance" for sign in signs]
        image = GlassScan(480, 200, specks, seed, level=100).image()
        labels = [(name, one.box) for name, one in zip(names, specks, strict=True)]
        return image, [one for one in labels if dust_is_marked or one[0] != "nuisance"]

    plain = fl.SurfaceInspector(network=None)
    lessons = zip(*(dusty(seed, [1, -1] * 3) for seed in range(3)), strict=True)
    taught = plain.teach(*lessons, backbone=backbone)
    assert plain.inspect(dusty(9, [1, -1])[0]).verdict == "pass"
    assert [taught.inspect(dusty(9, s)[0]).verdict for s in ([1, 1], [1, -1])] == ["pass", "fail"]
    (dust,) = taught.inspect(dusty(9, [1])[0]).defects
    assert dust.label == ("nuisance" if dust_is_marked else "speck")


def test_labels_recover_misses_under_the_threshold(backbone):
    def faint(seed):
        pits = [Disc("bubble", 80 + 100 * k, 100, 14, 16) for k in range(4)]
        return GlassScan(480, 200, pits, seed).image(), [("pit", one.box) for one in pits]

    plain = fl.SurfaceInspector(network=None)
    blunt = plain.with_sensitivity(0.8 / max(d.score for d in plain.inspect(faint(0)[0]).defects))
    taught = blunt.teach(*zip(*map(faint, range(3)), strict=True), backbone=backbone)
    image, _ = faint(9)
    assert blunt.inspect(image).verdict == "pass"
    found = taught.inspect(image).defects
    assert [(d.label, d.rejected, d.score < 1) for d in found] == [("pit", True, True)] * 4
    assert taught.inspect(GlassScan(480, 200, [], 9).image()).verdict == "pass"
    assert (
        taught.outlook.before.curve.recall[-1] == 0 and taught.outlook.after.curve.recall[-1] == 1
    )


def pushed(recipe, image, rows):
    scan = recipe.stream(image.shape[1])
    early = [d for top in range(0, len(image), rows) for d in scan.push(image[top : top + rows])]
    assert early and all(d.label for d in early)
    return scan.finish()


@pytest.mark.parametrize("rows", [77, 256, 3000])
def test_a_stream_gives_the_whole_images_labels(taught, threads, rows):
    long = Scratch(465, 1500, 2600, 90, 3, 40)
    image, labels = part(54, NAMES * 17, [long], height=3072)
    whole = taught.inspect(image)
    assert [label_at(whole, box) for _, box in labels] == [name for name, _ in labels]
    assert label_at(whole, long.box) == "unknown"
    threads(1)
    assert pushed(taught, image, rows).defects == whole.defects


def test_an_array_in_colour_with_a_complete_table(backbone):
    def panel(seed, kinds=(), **options):
        image, planted = tft_array(seed, kinds, **options)
        colour = (image[..., None] * [1, 0.8, 0.5]).astype(np.uint8)
        return colour, [(one.kind, one.box) for one in planted if one.kind != "particle"]

    kinds = ["scratch", "stain", "particle"]
    plain = fl.ArrayInspector.learn([panel(seed)[0] for seed in range(6)])
    lessons = zip(*(panel(seed, kinds * 2) for seed in range(10, 17)), strict=True)
    taught = plain.teach(*lessons, complete=True, backbone=backbone)
    image, labels = panel(30, kinds, size=(768, 2600))
    whole = taught.inspect(image)
    assert [label_at(whole, box) for _, box in labels] == ["scratch", "stain"]
    assert pushed(taught, image, 300).defects == whole.defects
    dusty, _ = panel(31, ["particle"])
    assert (plain.inspect(dusty).verdict, taught.inspect(dusty).verdict) == ("fail", "pass")
    assert taught.inspect(np.zeros_like(dusty)).verdict == "not_inspected"


def test_sixteen_bits(backbone, taught):
    deep = fl.SurfaceInspector(network=None).teach(*parts(range(3), bits=16), backbone=backbone)
    image, labels = part(55, bits=16)
    assert deep.classify(image, [box for _, box in labels]) == [name for name, _ in labels]
    with pytest.raises(ValueError, match="taught on 8-bit images"):
        taught.inspect(image)


@pytest.mark.parametrize("answer", [np.nan, np.inf, 0, "misshapen", "raises"])
def test_a_failed_engine_never_passes_a_part(taught, answer):
    def engine(views):
        if answer == "raises":
            raise RuntimeError("the card is on fire")
        return np.zeros((1, 3)) if answer == "misshapen" else np.full((len(views), 448), answer)

    broken = taught.with_network(None)
    broken._backbone, (image, _) = engine, part(51, ["nuisance"])
    if answer == 0:
        assert broken.inspect(image).defects[0].label == "unknown"
        return
    scan = broken.stream(480)
    with pytest.raises(RuntimeError, match=r"backbone|on fire"):
        scan.push(np.vstack([image] * 4))
    with pytest.raises(ValueError, match="cannot go on"):
        scan.finish()


def test_it_travels_in_the_recipe(taught, tmp_path):
    taught.save(tmp_path / "r")
    image, _ = part(56)
    for copy in (fl.load(tmp_path / "r"), pickle.loads(pickle.dumps(taught))):
        assert copy.inspect(image).defects == taught.inspect(image).defects
        assert copy.notes == taught.notes
    with pytest.raises(fl.RecipeError, match="weights"):
        taught._with_fields(taught._fields | {"taught/naming/weights": np.zeros((2, 9))})


def test_boxes_to_classify(taught):
    image, _ = part(57)
    assert taught.classify(image, []) == []
    assert len(taught.classify(image, np.array([[-5.5, -5, 1, 1], [0, 0, 9999, 9999]]))) == 2
    for box, message in (((9, 9, 2, 20), "x0 < x1"), ((900, 0, 910, 9), "lies outside")):
        with pytest.raises(ValueError, match=message):
            taught.classify(image, [box])
    with pytest.raises(ValueError, match="teach it first"):
        fl.SurfaceInspector().classify(image, [(0, 0, 9, 9)])
