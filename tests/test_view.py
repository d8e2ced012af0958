"""A view is known under any light and any crowd, and not after the camera moves."""

import cv2
import numpy as np
import pytest

from crowdnet.datasets import demo
from crowdnet.errors import InputError
from crowdnet.media.geometry import resize
from crowdnet.media.images import read_image
from crowdnet.media.view import View, learn_view

SEEDS = range(5)


def street(seed):
    """Flat shapes with straight sides, on a canvas larger than the camera's view."""
    rng = np.random.default_rng(seed)
    canvas = np.full((960, 1280, 3), 128, np.uint8)
    for _ in range(400):
        corners = rng.integers(0, (1280, 960)) + rng.integers(-130, 130, (3, 2))
        cv2.fillPoly(canvas, [corners.astype(np.int32)], rng.integers(30, 230, 3).tolist())
    return canvas


def film(canvas, seed=0, people=20, right=0, down=0, zoom=1.0, top=0):
    rng = np.random.default_rng(seed)
    matrix = np.array([[zoom, 0, 320 - 640 * zoom - right], [0, zoom, 240 - 480 * zoom - down]])
    pixels = cv2.warpAffine(canvas, matrix, (640, 480))
    for _ in range(people):
        centre = rng.integers((0, top), (640, 480)).tolist()
        axes = rng.integers(7, 14, 2).tolist()
        cv2.ellipse(pixels, centre, axes, 0, 0, 360, rng.integers(0, 255, 3).tolist(), -1)
    return pixels


def footage(canvas, count=4):
    return [film(canvas, seed) for seed in range(1, count + 1)]


def noisy(pixels, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, (*pixels.shape[:2], 1))
    return (pixels + noise).clip(0, 255).astype(np.uint8)


def grey(pixels):
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def jpeg(pixels, quality):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


def captioned(pixels):
    return cv2.putText(pixels.copy(), "2024-05-01 12:00:00", (12, 28), 0, 0.8, (255, 255, 255), 2)


def letterboxed(pixels):
    return cv2.copyMakeBorder(pixels[60:-60], 60, 60, 0, 0, cv2.BORDER_CONSTANT)


@pytest.fixture(scope="module", params=SEEDS)
def camera(request):
    canvas = street(request.param)
    signature = learn_view(footage(canvas))
    assert signature.isascii()
    assert 0 < len(signature) < 1400
    return canvas, View(signature)


NO_MOVES = {
    "other people": film,
    "night": lambda c: noisy(film(c) * 0.1, 4),
    "lights off": lambda c: noisy(film(c) * 0.0, 10),
    "one lit corner": lambda c: np.pad(film(c)[:200, :260], ((0, 280), (0, 380), (0, 0))),
    "glare": lambda c: noisy(film(c) * 2.0, 0),
    "infrared, which reverses some contrasts": lambda c: grey(255 - film(c)),
    "grey": lambda c: grey(film(c)),
    "a crowd up to the far wall": lambda c: film(c, people=3000, top=100),
    "a crowd everywhere": lambda c: film(c, people=4000),
    "a person at the lens": lambda c: cv2.circle(film(c), (320, 300), 290, (50, 40, 40), -1),
    "a small rough copy": lambda c: jpeg(resize(film(c), (320, 240)), 15),
    "a slightly wider stream": lambda c: resize(film(c), (704, 480)),
    "shake": lambda c: film(c, right=7, down=-5),
    "a pan of one cell": lambda c: film(c, right=16),
    "a new caption": lambda c: captioned(film(c)),
    "a view into a larger array": lambda c: film(c)[..., ::-1],
}
MOVES = {
    "a small pan": lambda c: film(c, right=32),
    "a pan": lambda c: film(c, right=-130),
    "a pan at night": lambda c: noisy(film(c, right=130) * 0.15, 3),
    "a pan in a crowd": lambda c: film(c, right=130, people=400),
    "a tilt": lambda c: film(c, down=60),
    "a small zoom": lambda c: film(c, zoom=1.2),
    "a zoom out": lambda c: film(c, zoom=0.8),
    "a large zoom": lambda c: film(c, zoom=1.6),
    "upside down": lambda c: film(c)[::-1, ::-1],
    "another camera": lambda c: film(street(99)),
    "another shape": lambda c: resize(film(c), (848, 480)),
}


@pytest.mark.parametrize("change", NO_MOVES)
def test_light_people_and_quality_are_no_move(camera, change):
    canvas, view = camera
    assert view.is_moved(NO_MOVES[change](canvas)) is False


@pytest.mark.parametrize("change", MOVES)
def test_a_pan_a_zoom_and_another_camera_are_moves(camera, change):
    canvas, view = camera
    assert view.is_moved(MOVES[change](canvas)) is True


@pytest.mark.parametrize("overlay", [captioned, letterboxed])
def test_what_the_recorder_draws_hides_no_pan(overlay):
    canvas = street(0)
    view = View(learn_view([overlay(pixels) for pixels in footage(canvas)]))
    assert not view.is_moved(overlay(film(canvas)))
    assert view.is_moved(overlay(film(canvas, right=130)))


def test_one_view_is_learnt_from_mixed_sizes_night_frames_and_a_blank():
    canvas = street(0)
    frames = footage(canvas, 6)
    frames += [resize(frames[0], (320, 240)), noisy(frames[1] * 0.2, 3), frames[2] * 0]
    view = View(learn_view(frames))
    assert not view.is_moved(film(canvas))
    assert view.is_moved(film(canvas, right=130))


@pytest.mark.parametrize("overlay", [np.asarray, captioned, letterboxed])
@pytest.mark.parametrize("cameras", [(1, 1, 1, 1), (1,) * 12, (2, 2), (3, 1), (19, 1), (4, 4, 4)])
def test_many_views_have_no_signature(cameras, overlay):
    frames = [overlay(f) for seed, n in enumerate(cameras) for f in footage(street(seed), n)]
    assert learn_view(frames) == ""


def test_a_camera_that_moved_during_training_has_no_signature():
    canvas = street(0)
    assert learn_view([*footage(canvas), film(canvas, right=60)]) == ""


def test_too_few_frames_or_nothing_fixed_give_no_signature():
    blank = np.full((480, 640, 3), 90, np.uint8)
    assert learn_view([]) == ""
    assert learn_view(footage(street(0), 3)) == ""
    assert learn_view([captioned(blank)] * 4) == ""
    assert learn_view([cv2.circle(blank.copy(), (320, 240), 30, (0, 0, 0), -1)] * 4) == ""
    assert learn_view([noisy(blank, 30, seed) for seed in range(4)]) == ""
    assert learn_view([film(street(0), seed, people=4000) for seed in range(4)]) == ""


def test_without_a_signature_nothing_is_moved():
    assert not View("").is_moved(street(0)[:100])


def test_a_signature_does_not_say_what_is_light_and_what_is_dark():
    frames = [grey(pixels) for pixels in footage(street(0))]
    frames = [pixels[::4, ::4] for pixels in frames]  # so that no resizing rounds them
    assert learn_view(frames) == learn_view([255 - pixels for pixels in frames]) != ""


def tiles(right=0):
    """A scene from arithmetic alone, which no library's release can change."""
    y, x = np.mgrid[:480, right : 640 + right]
    tile = (x // 48 * 7 + y // 48 * 13) ** 2 % 29
    stripes = (x * (tile % 5 - 2) + y * (tile // 5 - 2)) // 40 % 2
    return np.dstack([60 + 120 * stripes] * 3).astype(np.uint8)


# Users' model files hold signatures like this one. It must never be written anew.
STORED = (
    "1:640x480:AiBBAsEY4QHEARgQwUMECBEXyAdPKBPZrQtjgNkfG4C0OQBv/JhjJgh0CEIHISAAYYghMoADrCEACAKIAY"
    "Y4IAIgPjICgaB0MMAgFSAYAgBZK55yP0MDhkkOE4gslAzLuj/pBEskB4chXIGSbCFZ7UdsYaPxQAxhCaCFCAEJpAMd4R"
    "ChQBBxEbEHJDgPNYgEDACMLJQgBAID/wL9/gT9Av0AAPwAA//8Avz8AAEDAgME/f8EAP0B/AD9/f8B/AP8Bv79//sB/w"
    "MB/f0C/gMD/v8E//0DAAL9APz8/wD8AQQBAwEEAwIBA/sCAAP+BP0D//wA/f/9/QIC/QD7A/4AAwEDAQQCBP/8/vwB/Q"
    "EEBAD7AP8EAPwB/P/9//39A/v//QMCBAEDAgMDAwP+APz7AAQAA//9/wD8AvwCBAMEAQMD//sAAwL8Av39//0B/f4DA/"
    "4C/QH8APwCBAIEAAMBAwIEAgMA/QH8A/0FAAQA/vz9/f8D/gMABPwA/AH9AAEDAQQBAwD8BQD//P4D/AAEAQMCBAD//A"
    "L9AgMDAQH8AfsD/QX///wB/AH9/gIBAwH8A/wB+wADAfwB/AT/AP0HAAD9Af0C+wIEBAIC/AD9Av0B/AP+Bfz+AwQA/Q"
    "D9AgD9AvsB/AD7Afv9/wX/AwAB+/0CBP8C/AH7BAEB/AD8AfwFAQEE/wMEAgL9/wP+A/4D/AMB+wL9/QL9AAAD/gMEAQ"
    "P9/gMABP8D/gQA/AH8/vz+/f4DAwAB/QL9AP0B/AL9AwQC/QUBAgT8AP4DAAQC/QL9AP3/A/z/BQEC/AL9Av3+/gD8AP"
    "0E/wH8/f8AAwAEBAEEAP0E/gP+A/4EAP39//79/v79Av4DBAADAQD9Afz//AIEAgMBAwEEAQMBAwD8Av39A/8EAf39/v"
    "79/gL8AQIDAwMBBAIDBAD+/QH9BP8B/AH8AwMDBAIDAwIAA/3+/gMA/AD8AP3+A/4DAfsE/AH8AgMCAwIDAgMB/QH8Av"
    "0E/QEEBAD//f/7/v0A/AH9/gP+Avv//AAD/wL9+///BAIEAQT9/wH8//z+/AP//wP9AgMA/QEDAv/9Af0A/P8E/AAFAA"
    "IDAvwH/gD9AfwA/P8DAgQCAwH7Af0C/AL9AQMBA//9AfsCA//9Av3/BAMB//0C/f79Av0C/gADBf79Af4CAvwB/AH9BP"
    "8CAgUAAQT8AP4D/wMD/QEDBAL8AP0AAfz//AEDAP0B/P3+AwEC/QL9BAL+AwAEAwYA+/wA/f8E/gP+/QI="
)


def test_a_stored_signature_keeps_its_meaning():
    view = View(STORED)
    assert not view.is_moved(tiles())
    assert view.is_moved(tiles(right=130))
    assert np.vdot(view.landmarks, View(learn_view([tiles()] * 4)).landmarks) > 0.98


@pytest.mark.parametrize(
    "signature",
    ["2" + STORED[1:], STORED[:-4], STORED[:100], STORED.replace("640", "0", 1), "1:4x3:é", "view"],
    ids=["later version", "cut off", "no landmarks", "no width", "not ASCII", "a word"],
)
def test_an_unreadable_signature_is_refused(signature):
    with pytest.raises(InputError, match="upgrade crowdnet"):
        View(signature)


def check_scene(train, test):
    for count in (4, 20):
        view = View(learn_view(train[:count]))
        assert not any(map(view.is_moved, test))
        assert all(view.is_moved(np.roll(p, p.shape[1] // 5, axis=1)) for p in test)
    return view


def test_the_demo_scene_is_known(tmp_path):
    data = demo.read(tmp_path, 20, 40)
    check_scene(*([f.read(None).at(320) for f in part] for part in (data.train, data.test)))


def test_mall_and_ucsd_are_known_and_told_apart(real_data):
    views, tests = [], []
    for name, pattern in ("mall", "*/frames/*.jpg"), ("ucsd", "ucsdpeds/vidf/*/*.png"):
        paths = sorted(real_data(name).glob(pattern))
        frames = [read_image(path).at(480) for path in paths[:20] + paths[200::40]]
        views.append(check_scene(frames[:20], frames[20:]))
        tests.append(frames[20:])
    for view, others in zip(views, reversed(tests), strict=True):
        assert np.mean([view.is_moved(pixels) for pixels in others]) > 0.8


def test_another_cameras_crowd_is_a_move_and_a_crowd_in_this_view_is_not(real_data):
    mall = [read_image(p).at(480) for p in sorted(real_data("mall").glob("*/frames/*.jpg"))[:20]]
    paths = sorted(real_data("shanghaitech").glob("part_B*/test_data/images/*.jpg"))[:20]
    view, crowds = View(learn_view(mall)), [read_image(path).at(480) for path in paths]
    assert sum(map(view.is_moved, crowds)) >= 18
    assert not any(view.is_moved(np.vstack([mall[0][:72], crowd[72:]])) for crowd in crowds)


def test_another_cameras_crowd_is_known_by_its_own_background(camera):
    assert camera[1].is_moved(film(street(99), people=4000, top=100))


def test_lamps_in_the_noise_of_a_night_are_no_move(camera):
    night = np.full((480, 640, 3), 30, np.uint8)
    for place in np.random.default_rng(0).integers(0, 480, (6, 2)).tolist():
        cv2.rectangle(night, place, (place[0] + 90, place[1] + 40), (250, 240, 200), -1)
    assert not camera[1].is_moved(noisy(night, 20))
