"""Choosing the axes of a picture."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import write
from PIL import Image

from tfinspect.render.pictures import picture

ATTENTION = np.zeros((2, 3, 4, 4), np.float32)
ATTENTION[0, 2, 1, 3] = 1


@pytest.mark.parametrize(("axes", "place"), [((2, 3), [6, 3]), ((-2, -1, 1), [6, 3]), ((3, 2), [8, 1])])
def test_each_head_is_a_tile(axes, place):
    image, caption = picture(ATTENTION, "heatmap", axes)
    assert image.size == (9, 9)  # two tiles across, so the third starts at row 5
    assert np.argwhere(np.asarray(image)[..., 0] == 250).tolist() == [place]
    assert "the first of 2 on axis 0" in caption


def test_a_shape_that_ends_in_a_square_gets_advice():
    assert "axes='2,3'" in picture(ATTENTION, "heatmap")[1]
    assert "axes" not in picture(np.zeros((1, 8, 8, 3)), "heatmap")[1]


def test_the_flag(run):
    call = ("eval", write(lambda: tf.constant(ATTENTION, name="a")), "a")
    assert "axis 2 down, axis 3 across" in run(*call, "--axes", "2,3").out
    assert run(*call, "--axes", "2,3", "--save", "a.png").fails(0, "504×504")
    assert Image.open("a.png").getpixel((3 * 56, 6 * 56))[0] == 250
    assert run(*call, "--axes", "3,-1").fails(2, "[2,3,4,4]", "from 0 to 3")
    assert run(*call, "--axes", "2").fails(2, "--axes 2,3")
    assert run(*call, "--axes", "2,3", "--view", "hist").fails(2, "--view heatmap")
