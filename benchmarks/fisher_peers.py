"""The peers' side of fisher_speed.py. It imports nothing of tirg, and runs on cyvlfeat's Python 3.6."""

import sys
import time

import numpy as np
from PIL import Image

CELL, SCALES = 6, 5


def levels(path):
    image = Image.open(path).convert("L")
    for scale in range(SCALES):
        yield np.asarray(image.resize([round(side / 2 ** (scale / 2)) for side in image.size], 2))


def projected(descriptors, model):
    stacked = np.concatenate(descriptors)
    rooted = np.sqrt(stacked / np.maximum(stacked.sum(1, keepdims=True), 1e-9))
    return rooted @ model["projection"] + model["offset"]


def vlfeat(model):
    from cyvlfeat.fisher import fisher
    from cyvlfeat.sift import dsift

    def encode(path):
        found = [dsift(x, step=CELL, size=CELL, fast=True, float_descriptors=True)[1] for x in levels(path)]
        points = projected(found, model)
        fisher(points, model["means"], model["deviations"] ** 2, model["weights"], improved=True, fast=True)
        return len(points)

    return encode


def opencv(model):
    import cv2
    from skimage.feature import fisher_vector
    from sklearn.mixture import GaussianMixture

    cv2.setNumThreads(1)
    sift, mixture = cv2.SIFT_create(), GaussianMixture(len(model["weights"]), covariance_type="diag")
    mixture.weights_, mixture.means_ = model["weights"], model["means"]
    mixture.covariances_, mixture.precisions_cholesky_ = model["deviations"] ** 2, 1 / model["deviations"]

    def grid(image):
        ys, xs = (range(5 * CELL // 2, side - 5 * CELL // 2 + 1, CELL) for side in image.shape)
        return [cv2.KeyPoint(x, y, CELL / 1.5, 0) for y in ys for x in xs]  # A cell is 1.5 sizes wide.

    def encode(path):
        points = projected([sift.compute(x, grid(x))[1] for x in levels(path)], model)
        fisher_vector(points, mixture, improved=True)
        return len(points)

    return encode


def timed(encode, paths):
    encode(paths[0])
    start = time.perf_counter()
    descriptors = sum(map(encode, paths))
    return (time.perf_counter() - start) / len(paths), descriptors / len(paths)


if __name__ == "__main__":
    peer, file, *paths = sys.argv[1:]
    print(*timed({"vlfeat": vlfeat, "opencv": opencv}[peer](dict(np.load(file))), paths))
