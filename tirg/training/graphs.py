"""CUDA graphs of a step's forward and backward pass.

A step launches hundreds of small kernels, and a fast GPU runs them sooner than Python can launch them.
A graph launches them all in one call. The optimiser stays outside it, since its rates change every step.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tirg.runtime import distributed
from tirg.training.feed import Inputs
from tirg.training.optimization import Gradients, Updater
from tirg.training.step import TrainingModel

Loss = Callable[[Inputs[Tensor]], Tensor]
_EAGER_STEPS = 3  # Of each shape. In them cuDNN chooses its algorithms, which it cannot do in a capture.
_MAX_GRAPHS = 32
_MAX_MEMORY = (
    1 / 3
)  # Of the GPU's. The graphs keep a step's memory, and eager steps and validation need more.


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor
    gradients: Gradients


class Stepper:
    """Updates the weights from a batch: with a graph where the step can be captured, and else eagerly."""

    def __init__(self, model: TrainingModel, call: Callable[..., Tensor], updater: Updater) -> None:
        self._model, self._call, self._updater = model, call, updater
        self._device = model.objective.scale.device
        self._captures = self._device.type == "cuda" and distributed.world_size() == 1 and model.is_static
        self._graphs: dict[Hashable, _Graph] = {}
        self._seen: Counter[Hashable] = Counter()
        # torch's default stream for captures belongs to the first GPU that the process used.
        self._stream = torch.cuda.Stream(self._device) if self._captures else None

    def __call__(self, method: Loss, batch: Inputs[Tensor]) -> Tensor:
        """Returns the loss, which `method` of the model computes."""
        if self._captures and (graph := self._graph(method, batch := padded(batch))):
            torch._foreach_copy_(graph.inputs, _tensors(batch))
            graph.graph.replay()
            self._updater.apply(graph.gradients)
            return graph.loss.clone()
        self._updater.update(loss := self._call(method, batch))
        return loss.detach()

    def _graph(self, method: Loss, batch: Inputs[Tensor]) -> _Graph | None:
        branches = self._model.branches(batch.step) if batch.images is not None else None
        key = method, branches, *(tensor.shape for tensor in _tensors(batch))
        self._seen[key] += 1
        if self._seen[key] == _EAGER_STEPS + 1 and self._has_room():
            self._graphs[key] = self._capture(method, batch.convert(torch.clone))
        return self._graphs.get(key)

    def _has_room(self) -> bool:
        total = torch.cuda.get_device_properties(self._device).total_memory
        peak = torch.cuda.max_memory_allocated(self._device)
        return len(self._graphs) < _MAX_GRAPHS and peak < _MAX_MEMORY * total

    def _capture(self, method: Loss, batch: Inputs[Tensor]) -> _Graph:
        # The graphs can share their memory, because each one's results are used before another runs.
        pool = next((other.graph.pool() for other in self._graphs.values()), None)
        graph = torch.cuda.CUDAGraph()
        # Other threads go on pinning the next steps' input.
        with (
            torch.cuda.device(self._device),
            torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"),
        ):
            gradients = self._updater.gradients(loss := self._call(method, batch))
        return _Graph(graph, _tensors(batch), loss.detach(), gradients)


def padded(batch: Inputs[Tensor]) -> Inputs[Tensor]:
    """With a row of tokens for every text, and a rounded length, so that a few shapes serve all steps."""
    assert isinstance(batch.texts, dict)
    tokens, rows = batch.texts["input_ids"], batch.texts["rows"]
    length = 1 << (tokens.shape[1] - 1).bit_length()
    tokens = F.pad(tokens, (0, length - tokens.shape[1], 0, len(rows) - len(tokens)))
    return batch._replace(texts=batch.texts | {"input_ids": tokens})


def _tensors(batch: Inputs[Tensor]) -> list[Tensor]:
    found: list[Tensor] = []
    batch.convert(found.append)
    return found
