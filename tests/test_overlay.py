"""What an overlay shows."""

import numpy as np
import pytest

from crowdnet import Result
from crowdnet.media.geometry import Picture
from crowdnet.report.overlay import draw


@pytest.mark.parametrize("density", [None, np.zeros((3, 4), np.float32)])
def test_only_what_is_outside_the_region_is_dimmed(density):
    picture = Picture(np.full((480, 640, 3), 200, np.uint8), (640, 480))
    result = Result.of(0.0, density, 0.5)
    drawn = draw(picture, result, picture.size, region=[[1, 1, 0, 0]] * 3)
    assert (drawn[0, 0].tolist(), drawn[0, -1].tolist()) == ([200] * 3, [80] * 3)
    assert (draw(picture, result, picture.size)[0] == 200).all()
    assert (picture.pixels == 200).all()
