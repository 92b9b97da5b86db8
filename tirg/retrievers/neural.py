"""TIRG and its neural baselines."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from tirg.artifacts import read_json, read_tensors, write_json, write_tensors
from tirg.data.pixels import Pixels, default_workers
from tirg.errors import TirgError
from tirg.models.network import Network
from tirg.models.vocabulary import Vocabulary
from tirg.progress import progress_bar
from tirg.retrievers import Encoded, Retriever
from tirg.training.loop import train
from tirg.training.objective import Objective
from tirg.training.sampler import Sampler
from tirg.types import Features, Picture, Request, Split

if TYPE_CHECKING:
    from tirg.training.session import Session

_WEIGHTS, _VOCABULARY = "weights.safetensors", "vocabulary.json"
_BATCH_PIXELS = {"cpu": 16 * 224**2, "cuda": 256 * 224**2, "mps": 64 * 224**2}
_QUERIES_AT_ONCE = 256


class NeuralRetriever(Retriever):
    has_vectors = True

    _network: Network
    _frozen: Network
    """A copy of the network that is rearranged for inference."""

    def fit(self, split: Split, session: "Session") -> dict[str, Any]:
        config = self.config
        if config.loss.candidates != "images" and split.rule is None:
            raise TirgError(
                f"{config.data.name} has no captions to be candidates. Set loss.candidates=images."
            )
        sampler = Sampler(split, config)
        torch.manual_seed(config.seed)
        self._network = Network(config.model, Vocabulary.of(sampler.edits.texts()), config.model.weights)
        objective = Objective(self._network, sampler.label_counts, config, self.hardware)
        objective.to(self.hardware.device).to(memory_format=torch.channels_last)
        if session.validate is not None:
            session = replace(session, validate=self._freezing_first(session.validate))
        pixels = Pixels(sampler.pictures, self.frame, self._workers(), config.data.cache_gb)
        progress = train(objective, sampler, pixels, config, session)
        self._freeze()
        return asdict(progress)

    def save(self, folder: Path) -> None:
        write_json(folder / _VOCABULARY, self._network.text.vocabulary.known)
        write_tensors(folder / _WEIGHTS, self._network.state_dict())

    def load(self, folder: Path) -> None:
        self._network = Network(self.config.model, Vocabulary(read_json(folder / _VOCABULARY)), "random")
        try:
            self._network.load_state_dict(read_tensors(folder / _WEIGHTS)[0])
        except RuntimeError as error:
            raise TirgError(f"{folder / _WEIGHTS} does not fit the run's config and vocabulary.") from error
        self._freeze()

    @torch.inference_mode()
    def encode(self, pictures: Sequence[Picture], requests: Sequence[Request] = ()) -> Encoded:
        device, network, dim = self.hardware.device, self._frozen, self.config.model.dim
        encoded = Encoded(
            np.empty((len(pictures), dim), np.float32), np.empty((len(requests), dim), np.float32)
        )
        size = 1 if len(pictures) == 1 else self._batch_size()
        batches = [range(start, min(start + size, len(pictures))) for start in range(0, len(pictures), size)]
        asked = defaultdict(list)
        for number, request in enumerate(requests):
            asked[request.picture // size].append(number)
        stream = Pixels(pictures, self.frame, self._workers() if len(batches) > 4 else 0).stream(batches)
        with progress_bar("Encoding", len(pictures)) as bar:
            for batch, pixels in zip(batches, stream, strict=True):
                # One shape for every batch: in bfloat16 the shape can change an image's embedding.
                padded = F.pad(pixels.to(device), (0, 0, 0, 0, 0, 0, 0, size - len(batch)))
                maps = network.image.maps(padded).float()
                vectors = network.image.embed(maps)
                encoded.images[batch] = F.normalize(vectors[: len(batch)]).cpu().numpy()
                numbers = asked[batch.start // size]
                for start in range(0, len(numbers), _QUERIES_AT_ONCE):
                    chunk = numbers[start : start + _QUERIES_AT_ONCE]
                    sources = torch.tensor([requests[n].picture - batch.start for n in chunk], device=device)
                    composed = network.compose(maps, vectors, sources, [requests[n].text for n in chunk])
                    encoded.queries[chunk] = F.normalize(composed).cpu().numpy()
                bar.update(len(batch))
        return encoded

    def score(self, queries: Features, gallery: Features) -> Tensor:
        return torch.from_numpy(queries) @ torch.from_numpy(gallery).T

    def ask(self, picture: Picture | None, text: str) -> Features:
        if picture is None and not self._frozen.composer.sees_image:
            picture = partial(Image.new, "RGB", (1, 1))
        return super().ask(picture, text)

    def unknown_words(self, text: str) -> list[str]:
        return self._frozen.text.vocabulary.unknown(text)

    def _freeze(self) -> None:
        self._frozen = deepcopy(self._network).eval().to(self.hardware.device)
        self._frozen.image.freeze(self.hardware.dtype)
        self._frozen.text.lstm.flatten_parameters()

    def _freezing_first(self, validate: Callable[[int], float]) -> Callable[[int], float]:
        def freeze_and_validate(step: int) -> float:
            self._freeze()
            return validate(step)

        return freeze_and_validate

    def _batch_size(self) -> int:
        height, width = self.frame.size
        return min(256, max(1, _BATCH_PIXELS[self.hardware.device.type] // (height * width)))

    def _workers(self) -> int:
        workers = self.config.data.workers
        return default_workers(self.hardware.device) if workers is None else workers
