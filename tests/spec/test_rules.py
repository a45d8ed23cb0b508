import numpy as np
import pytest

from flawline import Spec
from made_parts import PX, broken, chip, dig, judged, scratch

ALLOW_ALL = {"allow": True}
DOTS = [dig(5, 5, 0.1), dig(10, 5, 0.1), dig(5, 9, 0.1)]
BENT = scratch((20, 20), (23, 20), (23, 24), width=0.02)


@pytest.mark.parametrize(
    ("key", "defects", "measured", "sentence"),
    [
        (
            "max_length_mm",
            [BENT],
            7,
            "1 defect has a length of 7 mm, but at most 6.93 mm is allowed",
        ),
        ("max_length_px", [BENT], 3500, "a length of 3500 px, but at most 3465 px is allowed"),
        ("max_width_um", [BENT], 20, "a width of 20 um"),
        ("max_diameter_µm", DOTS, 100, "3 defects have a diameter of up to 100 um"),
        ("max_area_mm2", [BENT], 0.14, "an area of 0.14 mm2"),
        ("max_contrast", [dig(5, 5, 0.1, contrast=-30)], 30, "a contrast of 30,"),
        ("max_total_length_mm", [BENT, *DOTS], 7.3, "4 defects have a total length of 7.3 mm"),
        ("max_total_area_um2", [BENT, BENT], 280_000, "a total area of 280000 um2"),
        ("max_per_cm2", DOTS, 3 / 16, "3 defects make 0.188 per cm2, but at most"),
        ("max_per_megapixel", DOTS, 3 / 400, "0.0075 per megapixel"),
    ],
)
def test_each_limit_allows_its_value_and_no_more(key, defects, measured, sentence):
    assert broken(Spec([{key: measured}]), *defects) == set()
    result = judged(Spec([{key: 0.99 * measured}]), *defects)
    (violation,) = result.violations
    assert (violation.measured, violation.limit) == pytest.approx((measured, 0.99 * measured))
    assert violation.defects == result.defects
    assert all(defect.rejected for defect in result.defects)
    assert sentence in result.reason


def test_a_violation_names_its_rule_and_only_the_defects_that_break_it():
    spec = Spec([{"kind": "bubble", "over_diameter_mm": 0.05, "max_count": 2}])
    result = judged(spec, dig(30, 30, 0.05), *DOTS)
    assert (
        result.reason == "3 bubbles (diameter over 0.05 mm) were found, but at most 2 are allowed"
    )
    assert result.violations[0].rule == "bubbles (diameter over 0.05 mm): max_count"
    assert [defect.rejected for defect in result.defects] == [False, True, True, True]


def test_a_value_just_over_its_limit_is_shown_with_enough_digits():
    result = judged(Spec([{"max_diameter_mm": 0.1}]), dig(5, 5, 0.10002))
    assert "0.10002 mm, but at most 0.1 mm" in result.reason


def test_a_chips_depth():
    spec = Spec([{"kind": "chip", "max_depth_mm": 0.2}])
    assert broken(spec, chip(5, 0.2)) == set()
    assert broken(spec, chip(5, 0.21)) == {"max_depth_mm"}


@pytest.mark.parametrize(
    ("other", "gap"),
    [
        (dig(24, 23, 0.2), 0.89),  # beside the second leg, far from both centres
        (dig(20, 24, 0.2), 2.89),  # inside the box, but not near the path
        (scratch((10, 19), (40, 19), width=0.02), 0.98),
        (dig(26, 22, 2, "stain", "area"), 1.99),
    ],
)
def test_spacing_is_from_edge_to_edge(other, gap):
    assert broken(Spec([{"min_spacing_mm": gap}]), BENT, other) == set()
    result = judged(Spec([{"min_spacing_mm": gap + 0.01}]), BENT, other, dig(2, 2, 0.1))
    assert result.violations[0].measured == pytest.approx(gap)
    assert [defect.rejected for defect in result.defects] == [True, True, False]


def test_defects_that_cross_or_hold_each_other_have_no_gap():
    spec = Spec([{"min_spacing_um": 5}])
    for other in scratch((21, 10), (21, 30), width=0.01), dig(22, 22, 10, "stain", "area"):
        assert judged(spec, BENT, other).violations[0].measured == 0


def random_dots(seed, count):
    places = np.random.default_rng(seed).uniform(1, 39, (count, 2)).round(3)
    return places, [dig(x, y, 0.01) for x, y in places]


@pytest.mark.parametrize("seed", range(4))
def test_spacing_agrees_with_trying_every_pair(seed):
    places, dots = random_dots(seed, 400)
    gaps = np.linalg.norm(places[:, None] - places, axis=2) - 0.01 + 99 * np.eye(len(places))
    result = judged(Spec([{"min_spacing_mm": 0.7}]), *dots)
    assert [defect.rejected for defect in result.defects] == list(gaps.min(axis=1) < 0.7)
    assert result.violations[0].measured == pytest.approx(gaps.min())


@pytest.mark.parametrize("seed", range(4))
def test_clusters_agree_with_trying_every_circle(seed):
    places, dots = random_dots(seed, 120)
    points, radius = places @ [1, 1j], 2.5
    first, second = np.nonzero(
        (abs(points[:, None] - points) < 2 * radius) & ~np.eye(120, dtype=bool)
    )
    chords = points[second] - points[first]
    centres = points[first] + chords * (0.5 + 1j * np.sqrt((radius / abs(chords)) ** 2 - 0.25))
    inside = abs(centres[:, None] - points) <= radius + 1e-9
    most = int(inside.sum(axis=1).max())

    def cluster(limit):
        return judged(Spec([{"max_in_cluster": limit, "cluster_diameter_mm": 5}]), *dots)

    assert cluster(most).verdict == "pass"
    result = cluster(most - 2)
    assert result.violations[0].measured == most
    crowded = inside[inside.sum(axis=1) > most - 2].any(axis=0)
    assert [defect.rejected for defect in result.defects] == list(crowded)


def test_a_heap_of_defects_in_one_place_is_judged_without_trying_every_pair():
    # Ten billion pairs would not end.
    spec = Spec([{"min_spacing_mm": 30, "max_in_cluster": 3, "cluster_diameter_mm": 30}])
    result = judged(spec, *[dig(5, 5, 0.01), dig(6, 5, 0.01)] * 50_000)
    assert [len(violation.defects) for violation in result.violations] == [100_000, 100_000]


def test_rules_choose_by_kind_shape_polarity_and_label():
    defects = [
        dig(5, 5, 0.1, contrast=-9, label="pit"),
        dig(9, 5, 3, "stain", "area", label="haze"),
        scratch((1, 1), (2, 2), width=0.01, label="hair"),
    ]
    for choice, expected in [
        ({"kind": ["bubble", "scratch"]}, [True, False, True]),
        ({"shape": "area"}, [False, True, False]),
        ({"polarity": "dark"}, [True, False, False]),
        ({"polarity": "bright", "shape": "line"}, [False, False, True]),
        ({"label": ["haze", "hair"]}, [False, True, True]),
    ]:
        result = judged(Spec([ALLOW_ALL, choice | {"max_count": 0}]), *defects)
        assert [defect.rejected for defect in result.defects] == expected


def test_a_defect_that_no_rule_covers_fails_the_part():
    result = judged(Spec([{"kind": "bubble", "allow": True}]), *DOTS, BENT)
    assert (result.verdict, result.defects[-1].rejected) == ("fail", True)
    assert result.reason == "no rule covers the scratch at x = 11000, y = 10666"
    mistyped = Spec([{"label": "pitt", "max_count": 0}])
    assert broken(mistyped, dig(5, 5, 0.1, label="pit")) == {"no rule covers the defect"}


@pytest.mark.parametrize(
    ("label", "verdict"),
    [("Pit", "fail"), ("hair", "pass"), ("speck", "pass"), ("unknown", "pass")]
    + [(mistyped, "not_inspected") for mistyped in ("pit", "Pitt", ["hair", "crack"])],
)
def test_a_label_that_was_not_taught_passes_nothing_under_a_wider_rule(label, verdict):
    spec = Spec([{"max_count": 9}, {"label": label, "max_count": 0}])
    result = judged(spec, dig(5, 5, 0.1, label="Pit"), classes=["Pit", "hair"])
    assert result.verdict == verdict
    assert ("which the recipe was not taught" in result.reason) == (verdict == "not_inspected")
    assert judged(spec, dig(5, 5, 0.1, label="nuisance"), classes=["Pit", "hair"]).verdict == "pass"


def test_too_small_to_count_is_allowed_but_a_size_between_two_rules_is_not():
    middle = {"over_diameter_mm": 0.1, "up_to_diameter_mm": 0.2, "max_count": 3}
    spec = Spec([middle, {"over_diameter_mm": 0.3, "max_count": 0}])
    assert broken(spec, dig(5, 5, 0.1), dig(9, 5, 0.2)) == set()
    assert broken(spec, dig(5, 5, 0.25)) == {"no rule covers the defect"}


@pytest.mark.parametrize(
    ("rule", "defect", "lacking"),
    [
        ({"max_contrast": 5}, dig(5, 5, 0.1, contrast=None), "contrast"),
        ({"polarity": "bright", "max_count": 0}, dig(5, 5, 0.1, contrast=None), "contrast"),
        ({"label": "pit", "max_count": 0}, dig(5, 5, 0.1), "taught label"),
    ],
)
def test_a_rule_that_cannot_be_applied_bars_a_pass(rule, defect, lacking):
    result = judged(Spec([{"max_count": 9}, rule], grades=["A"]), defect)
    assert (result.verdict, result.grade) == ("not_inspected", None)
    assert f"needs a {lacking}" in result.reason


@pytest.mark.parametrize(
    "spec",
    [
        Spec([{"kind": "scratch", "max_width_um": 2}]),
        Spec([{"over_diameter_um": 5, "max_count": 3}]),
        Spec([{"max_area_px": 0.5}]),
        Spec([{"max_contrast": 0.5}]),
        Spec.iso_10110_7("5/3x0.16; L1x0.004"),
        Spec.iso_10110_7("5/3x0.006"),
        Spec.scratch_dig("20-10", aperture_mm=20, um_per_scratch_number=0.1),
    ],
)
def test_a_spec_finer_than_a_pixel_never_passes(spec):
    result = judged(spec, pixel=10)
    assert (result.verdict, result.grade) == ("not_inspected", None)
    assert "finer than the recipe can see" in result.reason


@pytest.mark.parametrize(
    ("rule", "sight", "reason"),
    [
        ({"max_contrast": 5}, {"min_contrast": 8}, "its contrast is 5, and the least is 8"),
        ({"polarity": "dark", "max_count": 0}, {"polarity": 1}, "does not look for"),
        ({"zone": "far", "max_count": 0}, {}, "nothing of the zone 'far' is in the image"),
    ],
)
def test_what_the_recipe_does_not_look_at_never_passes(rule, sight, reason):
    far = {"far": {"circle_mm": {"x": 70, "y": 5, "diameter": 4}}}
    result = judged(Spec([rule], zones=far), **sight)
    assert result.verdict == "not_inspected" and reason in result.reason


def test_a_gap_that_is_small_for_the_part_may_be_too_large_for_a_zone():
    zones = {"camera": {"rectangle_px": {"x": 800, "y": 800, "width": 400, "height": 400}}}
    spec = Spec([{"zone": "camera", "max_count": 0}], zones=zones)
    assert judged(spec, gaps=[(400, 800, 800, 1200)]).verdict == "pass"
    result = judged(spec, gaps=[(600, 800, 1000, 1200)])
    assert result.verdict == "not_inspected"
    assert result.reason == "only 50% of the zone 'camera' was inspected"


GRADED = Spec(
    [{"max_count": {"A": 0, "B": 1, "C": 2}, "max_diameter_mm": 1}],
    grades=["A", "B", "C"],
    passing=["A", "B"],
)


@pytest.mark.parametrize(
    ("defects", "grade", "verdict", "barred"),
    [
        ([], "A", "pass", []),
        (DOTS[:1], "B", "pass", ["A"]),
        (DOTS[:2], "C", "fail", ["B", "A"]),
        (DOTS, None, "fail", ["C", "B", "A"]),
        ([dig(5, 5, 2)], None, "fail", ["C", "A"]),
    ],
)
def test_the_grade_is_the_best_that_the_part_meets(defects, grade, verdict, barred):
    result = judged(GRADED, *defects)
    assert (result.grade, result.verdict) == (grade, verdict)
    assert [violation.grade for violation in result.violations] == barred
    assert all(defect.rejected == (verdict == "fail") for defect in result.defects)


def test_the_reason_tells_what_decided():
    assert judged(GRADED, *DOTS[:1]).reason == "1 defect was found, but none is allowed for grade A"
    assert (
        judged(GRADED, *DOTS).reason == "3 defects were found, but at most 1 is allowed for grade B"
    )


def test_a_doubt_or_a_finding_leaves_no_grade():
    for defects, evidence, verdict in [
        ([], {"doubts": ["the lamp is dim"]}, "not_inspected"),
        (DOTS[:2], {"doubts": ["the lamp is dim"]}, "fail"),
        ([], {"findings": ["a class of your own"]}, "fail"),
    ]:
        result = judged(GRADED, *defects, **evidence)
        assert (result.verdict, result.grade) == (verdict, None)


def zone_holds(zone, defect, **options):
    spec = Spec([ALLOW_ALL, {"zone": "z", "max_count": 0}], zones={"z": zone})
    result = judged(spec, defect, **options)
    assert result.defects[0].zone == ("z" if result.verdict == "fail" else None)
    return result.verdict == "fail"


RING = np.zeros((1500, 1500), bool)
RING[500:, 500:] = True
RING[750:1250, 750:1250] = False
RECTANGLE = {"x": 10, "y": 10, "width": 10, "height": 5}


@pytest.mark.parametrize(
    ("zone", "inside", "outside"),
    [
        ({"rectangle_mm": RECTANGLE}, (20.04, 15), (20.06, 15)),
        ({"rectangle_px": {k: v * PX for k, v in RECTANGLE.items()}}, (12, 9.96), (12, 9.94)),
        ({"rectangle_mm": RECTANGLE | {"corner_radius": 2}}, (10.56, 10.56), (10.54, 10.54)),
        ({"circle_mm": {"x": 20, "y": 20, "diameter": 10}}, (23.56, 23.56), (23.58, 23.58)),
        ({"polygon_um": [[0, 0], [10_000, 0], [0, 10_000]]}, (5.03, 5.03), (5.04, 5.04)),
        ({"polygon_mm": [[0, 0], [9, 0], [9, 9], [5, 2], [0, 9]]}, (5, 1), (5, 5)),
        ({"mask": RING}, (1.54, 2), (1.56, 2)),
        ({"mask": RING}, (2, 3.04), (2, 3.06)),
        ({"within_edge_mm": 2}, (20, 37.96), (20, 37.94)),
        ({"beyond_edge_mm": 2}, (1.96, 20), (1.94, 20)),
        ({"beyond_edge_px": 500, "within_edge_px": 1000}, (1.5, 20), (2.1, 20)),
    ],
)
def test_a_zone_holds_every_defect_that_touches_it(zone, inside, outside):
    assert zone_holds(zone, dig(*inside, 0.1))
    assert not zone_holds(zone, dig(*outside, 0.1))


def test_a_scratch_is_in_the_zones_along_its_path_and_no_others():
    small = {"circle_mm": {"x": 15, "y": 15, "diameter": 0.02}}
    assert zone_holds(small, scratch((1, 1), (39, 39), width=0.002))
    assert not zone_holds(small, scratch((1, 1.1), (39, 39.1), width=0.002))
    assert not zone_holds({"beyond_edge_mm": 2}, scratch((1, 3), (1, 30), width=0.01))


def test_zones_move_with_the_part():
    zone = {"rectangle_mm": {"x": 20, "y": -1, "width": 2, "height": 2}}
    moved = {"placement": (5 * PX, 3 * PX, np.radians(30))}
    assert zone_holds(zone, dig(5 + 21 * 3**0.5 / 2, 3 + 21 / 2, 0.1), **moved)
    assert not zone_holds(zone, dig(21, 0.5, 0.1), **moved)


def test_the_edge_is_the_parts_outline_where_the_recipe_knows_one():
    assert zone_holds({"within_edge_mm": 1}, dig(20, 20, 0.1, edge_distance_px=0.9 * PX))
    assert not zone_holds({"within_edge_mm": 1}, dig(0.5, 20, 0.1, edge_distance_px=1.1 * PX))


TWO_ZONES = {"border": {"within_edge_mm": 5}, "view": {"except": "border"}}


def test_a_defect_in_two_zones_is_held_to_the_stricter():
    rules = [{"zone": "border", "max_length_mm": 9}, {"zone": "view", "max_length_mm": 1}]
    across, along = scratch((1, 20), (5.1, 20), width=0.01), scratch((1, 9), (4.9, 9), width=0.01)
    result = judged(Spec(rules, zones=TWO_ZONES), across, along)
    assert [(d.zone, d.rejected) for d in result.defects] == [("view", True), ("border", False)]
    assert result.violations[0].zone == "view"
    # A rule for the border cannot vouch for the end that lies in the view.
    assert broken(Spec(rules[:1], zones=TWO_ZONES), across) == {"no rule covers the defect"}


@pytest.mark.parametrize(
    ("zones", "area_cm2"),
    [
        (TWO_ZONES, 9),
        ({"view": {"within_edge_mm": 10}}, 12),
        ({"view": {"circle_mm": {"x": 10, "y": 10, "diameter": 20}}}, np.pi),
        ({"view": {"rectangle_mm": {"x": -99, "y": 0, "width": 109, "height": 1e6}}}, 4),
        ({"hole": {"rectangle_mm": RECTANGLE}, "view": {"except": "hole"}}, 15.5),
    ],
)
def test_density_is_over_the_zones_own_area(zones, area_cm2):
    result = judged(Spec([{"zone": "view", "max_per_cm2": 0.01}], zones=zones), dig(7, 7, 0.1))
    assert result.violations[0].measured == pytest.approx(1 / area_cm2, rel=1e-3)
