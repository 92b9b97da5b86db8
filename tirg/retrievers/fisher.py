"""Fisher vectors of SIFT and colour descriptors, with a calibrated SVM for each concept."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tirg.classical.corners import harris_laplace
from tirg.classical.descriptors import Descriptors, colour, dense, grey, sift
from tirg.classical.fisher import Codebook, fit_codebook
from tirg.classical.options import FisherSvmOptions
from tirg.classical.svm import Linear, LinearSolver, fit_calibrated, kernel_solver, unit_rbf, unit_rbf_gram
from tirg.data.images.batches import map_batches
from tirg.retrievers.concepts.base import ConceptRetriever, Learned
from tirg.runtime.hardware import choose_hardware
from tirg.runtime.progress import CHUNK, in_chunks
from tirg.types import Array, ImageSource, Item

_KERNEL_IMAGES, _KERNEL_WORK = 6000, 10**9  # libsvm costs images² for each concept.
_CODEBOOK_IMAGES, _POINTS_PER_GAUSSIAN = 1000, 500


class FisherRetriever(ConceptRetriever):
    config: FisherSvmOptions
    _codebooks: dict[str, Codebook]
    _svms: Linear
    _support: Tensor | None
    """The training vectors if the kernel is RBF, and otherwise None."""

    def __init__(self, config: FisherSvmOptions) -> None:
        super().__init__(config)
        self.hardware = choose_hardware(config.device, "float32")
        self._threaded = self.hardware.device.type == "cpu"

    def describe_hardware(self) -> dict[str, Any]:
        return self.hardware.describe()

    def learn(self, items: list[Item], labels: Array, held: Array) -> Learned:
        settings, device = self.config.fisher, self.hardware.device
        images = [item.require_image() for item in items]
        self._codebooks = self._fit_codebooks(images)
        small = len(images) <= _KERNEL_IMAGES and len(images) * labels.size <= _KERNEL_WORK
        kernel = settings.kernel or ("rbf" if small else "linear")
        dimensions = next(self.fisher_vectors(images[:1])).shape[1]
        vectors = torch.empty(len(images), dimensions, dtype=torch.half if kernel == "rbf" else torch.float)
        for rows, chunk in zip(vectors.split(CHUNK), self.fisher_vectors(images), strict=True):
            rows.copy_(chunk)
        inputs = unit_rbf_gram(vectors.to(device)).cpu() if kernel == "rbf" else vectors.to(device)
        solver = kernel_solver(inputs) if kernel == "rbf" else LinearSolver(inputs)
        signs, mask = (torch.from_numpy(array).to(inputs.device) for array in (labels, held))
        svms, cost = fit_calibrated(solver, inputs, signs, mask, settings.c)
        arrays = svms._asdict()
        for channel, codebook in self._codebooks.items():
            arrays |= {f"{channel}.{name}": array.cpu() for name, array in codebook._asdict().items()}
        if kernel == "rbf":
            arrays["support"] = vectors
        return arrays, {"dimensions": dimensions, "kernel": kernel, "c": cost}

    def load_state(self, arrays: dict[str, Tensor]) -> None:
        arrays = {name: array.to(self.hardware.device) for name, array in arrays.items()}
        channels = ["sift", "colour"] if self.config.fisher.colour else ["sift"]
        fields = Codebook._fields
        self._codebooks = {c: Codebook(*(arrays[f"{c}.{name}"] for name in fields)) for c in channels}
        self._svms, self._support = Linear(arrays["weights"], arrays["bias"]), arrays.get("support")

    def logits(self, images: Sequence[ImageSource]) -> Tensor:
        chunks = self.fisher_vectors(images)
        inputs = (chunk if self._support is None else unit_rbf(chunk, self._support) for chunk in chunks)
        return torch.cat([self._svms(rows).cpu() for rows in inputs])

    def fisher_vectors(self, images: Sequence[ImageSource]) -> Iterator[Tensor]:
        """Unit vectors, a chunk of the images at a time."""
        settings = self.config.fisher
        roots = {"sift": math.sqrt(1 - settings.colour), "colour": math.sqrt(settings.colour)}

        def encode(pixels: Tensor) -> Tensor:
            channels = self._describe(pixels).items()
            parts = [self._codebooks[name].encode(d, settings.pyramid) * roots[name] for name, d in channels]
            return torch.cat(parts, 1)

        for chunk in in_chunks("Encoding", images):
            yield torch.stack(map_batches(encode, chunk, self.frame, self._threaded))

    def _describe(self, pixels: Tensor) -> dict[str, Descriptors]:
        settings, pixels = self.config.fisher, pixels.to(self.hardware.device)
        cell = settings.cell or max(2, round(math.sqrt(math.prod(self.frame.size)) / 22))
        images = grey(pixels)
        found = [dense(sift, images, cell, settings.scales)]
        if settings.corners:
            found.append(harris_laplace(images, settings.corners, math.sqrt(2)))
        channels = {"sift": Descriptors(*(torch.cat(parts, 1) for parts in zip(*found, strict=True)))}
        if settings.colour:
            rgb = pixels.permute(0, 3, 1, 2) / 255
            channels["colour"] = dense(colour, rgb, settings.colour_cell or cell, settings.scales)
        return channels

    def _fit_codebooks(self, images: list[ImageSource]) -> dict[str, Codebook]:
        settings, seed = self.config.fisher, self.config.seed
        chosen = [images[i] for i in np.random.default_rng(seed).permutation(len(images))[:_CODEBOOK_IMAGES]]
        per_image = math.ceil(_POINTS_PER_GAUSSIAN * settings.gaussians / len(chosen))

        def draw(pixels: Tensor) -> Iterator[dict[str, Tensor]]:
            channels = self._describe(pixels).items()
            for row, image in enumerate(pixels):
                # Seeded by the pixels, since the threads run in any order.
                rng, drawn = np.random.default_rng([seed, int(image.sum())]), {}
                for name, (vectors, places, found) in channels:
                    points = rng.permutation(np.flatnonzero(found[row].cpu()))[:per_image].tolist()
                    drawn[name] = torch.cat([vectors[row, points], places[row, points, :2]], 1).cpu()
                yield drawn

        samples, codebooks = map_batches(draw, chosen, self.frame, self._threaded), {}
        for name in samples[0]:
            components = settings.components if name == "sift" else settings.colour_components
            sample = torch.cat([drawn[name] for drawn in samples])
            codebook = fit_codebook(sample, components, settings.gaussians, settings.positions, seed)
            codebooks[name] = Codebook(*(array.to(self.hardware.device) for array in codebook))
        return codebooks
