"""Damage to parts of random outline, in three kinds of light and at random poses, never passes."""

from dataclasses import replace

import numpy as np
import pytest

import flawline as fl
from flawline.simulate import Circle, Disc, Part, Pose, Rectangle
from shaped_scans import HEIGHT, WIDTH, Line, is_only, rejected


@pytest.fixture(scope="module", params=range(6))
def learned(request):
    return Line(request.param)


@pytest.fixture
def line(learned, request):
    """With random numbers that do not depend on which tests ran before."""
    learned.rng = np.random.default_rng(list(request.node.name.encode()))
    return learned


def test_good_parts_pass_with_all_their_glass_inspected(line):
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    for _ in range(2):
        pose = line.pose()
        result = line.recipe.inspect(line.scan(pose=pose))
        assert result.verdict == "pass"
        distance, statuses = line.part.distance(*pose.to_part(x, y)), result.status_map()
        assert (statuses[distance < -4] == 0).all() and (statuses[distance > 9] == 2).all()


@pytest.mark.parametrize("extra", [False, True])
@pytest.mark.parametrize(("depth", "length"), [(8, 18), (8, 50), (25, 70)])
def test_a_chip_is_one_defect_with_its_depth(line, depth, length, extra):
    pose, part = line.pose(), line.part.chipped(line.rng, depth, length, extra)
    result = line.recipe.inspect(line.scan(part, pose))
    assert is_only(result, "chip", *pose.to_scan(part.chips[0].x, part.chips[0].y))
    if not extra:
        assert rejected(result)[0].depth_px == pytest.approx(depth, abs=2.5)
        assert rejected(result)[0].length_px == pytest.approx(length, rel=0.35)


# A crack this short is named a bubble if dust lies against it.
@pytest.mark.parametrize(("flaw", "kind"), [(Line.scratch_beside, "scratch"), (Line.crack, None)])
def test_a_line_at_an_edge_is_one_defect(line, flaw, kind):
    for _ in range(2):
        pose = line.pose()
        scratch = flaw(line, pose)
        result = line.recipe.inspect(line.scan(pose=pose, flaws=[scratch]))
        assert is_only(result, kind, scratch.x, scratch.y)


def test_more_broken_off_never_passes(line):
    piece, pose = line.part.pieces[0], line.pose()
    heading = line.rng.uniform(0, 2 * np.pi)
    way = np.array([np.cos(heading), np.sin(heading)])
    for kept_px in (110, 0, -80):
        middle = np.array([piece.x, piece.y]) + (3000 + kept_px) * way
        broken = replace(line.part, holes=[*line.part.holes, Circle(*middle, 3000)])
        result = line.recipe.inspect(line.scan(broken, pose))
        assert result.verdict == "fail" and "chip" in {defect.kind for defect in rejected(result)}


def test_a_shard_or_another_part_fails(line):
    pose = Pose(WIDTH / 2, HEIGHT / 2, 2)
    for pieces in ([Circle(0, 0, 60)], [Rectangle(0, 0, 330, 500, 5)]):
        other = replace(line.part, pieces=pieces)
        assert line.recipe.inspect(line.scan(other, pose)).verdict == "fail"


def test_no_part_or_only_some_of_it_is_no_pass(line):
    image = line.scan(pose=Pose(WIDTH / 2, HEIGHT / 2))
    nothing = line.scan(replace(line.part, pieces=[Circle(9999, 0, 1)]))
    aside = line.scan(pose=Pose(100, HEIGHT / 2))
    for scan in (nothing, aside, image[: HEIGHT // 2 + 100], image[HEIGHT // 2 - 100 :]):
        assert line.recipe.inspect(scan).verdict == "not_inspected"


def test_a_flaw_in_each_training_scan_is_not_learned(line):
    poses = [line.pose() for _ in range(3)]
    parts = [line.part.chipped(line.rng, 12, 40), line.part, line.part]
    middle = line.part.pieces[0]
    spots = [pose.to_scan(middle.x + 40 * k, middle.y) for k, pose in enumerate(poses)]
    scans = [
        line.scan(part, pose, [Disc("bubble", *spot, 20, -25), line.scratch_beside(pose)])
        for part, pose, spot in zip(parts, poses, spots, strict=True)
    ]
    recipe = fl.SurfaceInspector.learn(scans, network=None)
    assert recipe.inspect(line.scan()).verdict == "pass"
    assert {defect.kind for defect in rejected(recipe.inspect(scans[0]))} == {
        "chip",
        "bubble",
        "scratch",
    }


@pytest.mark.parametrize("seed", range(4))
def test_with_no_learning_an_edge_is_inspected_and_a_notch_is_no_pass(seed):
    line = Line(3 * seed, learn=False)
    line.part = Part(line.part.pieces[:1], glow=150, glow_px=line.part.glow_px)
    recipe, pose = fl.SurfaceInspector(network=None), line.pose()
    assert recipe.inspect(line.scan()).verdict == "pass"
    scratch = line.scratch_beside(pose, gap_px=14, length=60)
    result = recipe.inspect(line.scan(pose=pose, flaws=[scratch]))
    assert is_only(result, "scratch", scratch.x, scratch.y)
    result = recipe.inspect(line.scan(line.part.chipped(line.rng, 10, 30)))
    assert result.verdict == "not_inspected" and "ragged" in result.reason
