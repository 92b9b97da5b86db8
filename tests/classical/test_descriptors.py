import math

import numpy as np
import pytest
import torch
from PIL import Image

from tirg.classical.corners import harris_laplace
from tirg.classical.descriptors import colour, dense, grey, sift
from tirg.classical.mil.regions import regions


def slow_sift(image, top, left, cell):
    padded, histogram = np.pad(image, 1, "edge"), np.zeros((4, 4, 8))
    for y, x in np.ndindex(image.shape):
        dx, dy = padded[y + 1, x + 2] - padded[y + 1, x], padded[y + 2, x + 1] - padded[y, x + 1]
        turn = math.atan2(dy, dx) / (2 * math.pi) * 8
        for row, column, way in np.ndindex(histogram.shape):
            apart = (
                (y + 0.5 - top) / cell - row - 1,
                (x + 0.5 - left) / cell - column - 1,
                (turn - way + 4) % 8 - 4,
            )
            histogram[row, column, way] += math.hypot(dx, dy) * math.prod(max(0, 1 - abs(d)) for d in apart)
    clipped = np.minimum(histogram.ravel() / np.linalg.norm(histogram), 0.2)
    return np.sqrt(clipped / clipped.sum())


@pytest.mark.parametrize(("spare_rows", "spare_columns"), [(0, 0), (1, 2)])
def test_sift_is_trilinear_voting_on_a_centred_grid(spare_rows, spare_columns):
    images = np.random.default_rng(0).random((2, 18 + spare_rows, 21 + spare_columns), np.float32)
    vectors = sift(torch.tensor(images)[:, None], 3)
    assert vectors.shape == (2, 2, 3, 128)
    for image, row, column in ((0, 0, 0), (1, 1, 2)):
        expected = slow_sift(images[image], 3 * row + spare_rows / 2, 3 * column + spare_columns / 2, 3)
        np.testing.assert_allclose(vectors[image, row, column], expected, atol=1e-4)


def test_a_flat_patch_has_no_sift_and_keeps_its_colour():
    image = torch.tensor([0.2, 0.4, 0.9])[None, :, None, None].expand(1, 3, 20, 20)
    assert not sift(image[:, :1], 4).any()
    np.testing.assert_allclose(
        colour(image, 4).view(16, 6), [[0.2, 0.4, 0.9, 0.01, 0.01, 0.01]] * 16, atol=1e-4
    )


def test_dense_places_say_where_the_descriptors_are():
    ramps = torch.stack(
        torch.meshgrid((torch.arange(60) + 0.5) / 60, (torch.arange(40) + 0.5) / 40, indexing="xy")
    )
    vectors, places, _ = dense(colour, ramps[[0, 1, 1]][None], 4, 2)
    torch.testing.assert_close(vectors.view(-1, 16, 6).mean(1)[:, :2], places[0, :, :2], atol=0.01, rtol=0)
    assert places[0, :, 2].unique().round().tolist() == [20, 29]


def test_corners_are_found_again_in_an_enlarged_copy():
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(24, 36, 3), dtype=np.uint8))
    small, large = (
        harris_laplace(grey(torch.tensor(np.asarray(image.resize(size)))[None]), 60, 2 ** (1 / 3))
        for size in ((192, 128), (305, 203))
    )
    twins = (small.vectors[0] @ large.vectors[0].T).argmax(1)
    same = (small.places[0, :, :2] - large.places[0, twins, :2]).norm(dim=1) < 0.02
    assert same.float().mean() > 0.4
    assert (large.places[0, twins, 2] / small.places[0, :, 2])[same].median() == pytest.approx(1.59, rel=0.1)


def test_a_blank_image_has_no_corners():
    assert not harris_laplace(torch.ones(2, 1, 30, 30), 10, 1.4).found.any()
    assert not harris_laplace(torch.ones(1, 1, 1, 1), 10, 1.4).found.any()


def test_regions_follow_colour_and_know_their_neighbours():
    pixels = torch.zeros(1, 48, 48, 3, dtype=torch.uint8)
    pixels[:, :, 20:] = 255
    (features,), (boxes,) = regions(pixels, 4, False)
    assert features.shape == (4, 30)
    for left, right in ((0, 1), (2, 3)):
        assert features[[left, right], 0].tolist() == pytest.approx([0, 1], abs=0.01)
        assert features[left, 12] == pytest.approx(1, abs=0.01)  # The east is that much brighter.
        assert boxes[left, 2] == pytest.approx(20 / 48, abs=0.02)
