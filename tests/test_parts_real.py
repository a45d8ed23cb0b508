"""Real phones, each learned from some of its photographs. Skipped without the data."""

import cv2
import numpy as np
import pytest

import flawline as fl
from shaped_scans import rejected


def plain_marks(image, screen):
    """Model-labelled: the centres of bright blobs and glints on the dark screen."""
    bright = cv2.dilate(((image > 150) & screen).view(np.uint8), np.ones((5, 5), np.uint8))
    _, _, stats, centres = cv2.connectedComponentsWithStats(bright)
    return centres[1:][stats[1:, cv2.CC_STAT_AREA] >= 150]


def screen_of(image, margin_px):
    """The largest dark region, with all that lies on it, less a margin."""
    dark = (cv2.medianBlur(image, 9) < 48).view(np.uint8)
    dark = cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((31, 31), np.uint8))
    largest = max(cv2.findContours(dark, cv2.RETR_EXTERNAL, 2)[0], key=cv2.contourArea)
    screen = cv2.fillConvexPoly(np.zeros_like(image), cv2.convexHull(largest), 1)
    return cv2.distanceTransform(screen, cv2.DIST_L2, 5) > margin_px


@pytest.mark.parametrize(
    ("phone", "learned"),
    [("black", np.s_[::3]), ("black", np.s_[:6]), ("white", np.s_[::2]), ("white", np.s_[:3])],
)
def test_marks_are_rejected_and_the_phone_itself_is_not(data, phone, learned):
    paths = sorted((data / "phones" / phone).iterdir())
    recipe = fl.SurfaceInspector.learn(paths[learned], network=None)
    found, on_border, others = [], [], []
    for path in sorted(set(paths) - set(paths[learned])):
        image = fl.read_image(path)
        screen, calls = screen_of(image, 16), rejected(recipe.inspect(image))
        boxes = np.array([call.box for call in calls]) + np.array([-4, -4, 4, 4])
        for x, y in plain_marks(image, screen_of(image, 40 if phone == "black" else 4)):
            found.append(((boxes[:, :2] <= (x, y)) & (boxes[:, 2:] >= (x, y))).all(axis=1).any())
        on_border.append(sum(not screen[int(call.y), int(call.x)] for call in calls))
        others.append(len(calls) - on_border[-1])
    print(f"\n{phone}: {sum(found)} of {len(found)} marks; calls on the border {on_border}")
    print(f"{np.median(others):.0f} calls an image on the screen")
    assert len(found) >= len(on_border) and np.mean(found) >= 0.97
    assert np.mean(on_border) <= 2 and np.median(others) <= {"black": 90, "white": 20}[phone]


def bitten(image, start, depth_px):
    """With six bites, 40 px long, that show the ground. Returns their places too."""
    # Model-labelled: the phone is the hull of the largest patch that is unlike the ground.
    smooth = cv2.medianBlur(image, 5)
    ground = np.median(smooth[:40], axis=0) / 2 + np.median(smooth[-40:], axis=0) / 2
    apart = (np.abs(smooth / cv2.blur(ground[np.newaxis], (201, 1)) - 1) > 0.45).view(np.uint8)
    patch = max(cv2.findContours(apart, cv2.RETR_EXTERNAL, 2)[0], key=cv2.contourArea)
    phone = cv2.fillConvexPoly(np.zeros_like(image), cv2.convexHull(patch), 1)
    edge = cv2.findContours(phone, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
    image, places = image.copy(), []
    for k in (start + np.arange(6) * len(edge) // 6) % len(edge):
        along = edge[(k + 15) % len(edge)] - edge[k - 15]
        outwards = np.array([-along[1], along[0]]) / np.hypot(*along)
        degrees = np.degrees(np.arctan2(along[1], along[0]))
        bite = cv2.ellipse(
            np.zeros_like(image), (edge[k] * 1.0, (40, 2 * depth_px), degrees), 1, -1
        )
        y, x = np.nonzero(bite)
        dx, dy = (outwards * (depth_px + 12)).astype(int)
        image[y, x] = image[y + dy, x + dx]
        places.append(edge[k])
    return image, places


@pytest.mark.parametrize(
    ("phone", "learned", "share"),
    [("black", np.s_[::3], 1), ("black", np.s_[:6], 0.85), ("white", np.s_[::2], 1)],
)
def test_chips_in_a_shiny_rim_never_pass(data, phone, learned, share):
    paths = sorted((data / "phones" / phone).iterdir())
    recipe = fl.SurfaceInspector.learn(paths[learned], network=None)
    found, rng = [], np.random.default_rng(0)
    for path in sorted(set(paths) - set(paths[learned])):
        image, places = bitten(fl.read_image(path), rng.integers(5000), depth_px=12)
        result = recipe.inspect(image)
        boxes = np.array([call.box for call in rejected(result)])
        for place in places:
            found.append(((boxes[:, :2] - 20 < place) & (place < boxes[:, 2:] + 20)).all(1).any())
        assert all(found[-len(places) :]) or "the rim looks like the ground" in result.reason
    print(f"\n{phone}: {sum(found)} of {len(found)} chips")
    assert np.mean(found) >= share
