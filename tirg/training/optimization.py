"""The optimiser and its schedule."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.optim import Optimizer

from tirg.config.training import TrainOptions
from tirg.runtime.hardware import Hardware

Moments = dict[int, dict[str, Tensor]]
_SHORT_RUN, _LONG_RUN = 5000, 20_000  # In steps.
_SHORT_BETAS, _LONG_BETAS = (0.8, 0.99), (0.9, 0.999)
_WARM_UP = 0.05  # A fraction of the budget.


class Updater:
    """An optimiser, with the loss scaling that float16 needs.

    The optimiser gets channels-last weights as contiguous views, because torch's fused kernels copy any
    other gradient, which takes a quarter of a step on small images.
    """

    optimizer: Optimizer

    def __init__(
        self, factors: Mapping[Tensor, float], rate: float, config: TrainOptions, hardware: Hardware
    ) -> None:
        """`factors` has each weight's learning rate, as a multiple of `rate`."""
        scaled = hardware.dtype == torch.float16  # Small gradients would underflow.
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=scaled)
        self._views = {weight: _channels_last(weight.detach()) for weight in factors}
        by_factor: dict[float, list[Tensor]] = {1.0: []}
        for weight, factor in factors.items():  # A checkpoint numbers the weights in this order.
            by_factor.setdefault(factor, []).append(self._views[weight])
        groups = [{"params": views, "peak": rate * factor} for factor, views in by_factor.items()]
        if config.optimizer == "sgd":
            # Fused SGD cannot start the momentum of a weight that joins late, or after a skipped step.
            fused = not config.frozen_steps and not scaled
            self.optimizer = torch.optim.SGD(groups, rate, 0.9, weight_decay=config.weight_decay, fused=fused)
        else:
            self.optimizer = torch.optim.AdamW(groups, rate, weight_decay=config.weight_decay, fused=True)

    def update(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        for weight, view in self._views.items():
            if weight.grad is not None:
                view.grad, weight.grad = _channels_last(weight.grad).contiguous(), None
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def moments(self) -> Moments:
        """The optimiser's state for each weight, in that weight's own shape."""
        return _mapped(_channels_first, self.optimizer.state_dict()["state"])

    def load_moments(self, moments: Moments) -> None:
        state = _mapped(lambda moment: _channels_last(moment).contiguous(), moments)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor


def _channels_first(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor


def _mapped(function: Callable[[Tensor], Tensor], moments: Moments) -> Moments:
    return {number: {name: function(m) for name, m in named.items()} for number, named in moments.items()}


def betas_for(steps: int) -> tuple[float, float]:
    """AdamW's betas for a run of this length. A short run must forget its first gradients sooner.

    Between a short run and a long one, 1 − β falls as a power of the length.
    """
    if not _SHORT_RUN < steps < _LONG_RUN:
        return _SHORT_BETAS if steps <= _SHORT_RUN else _LONG_BETAS
    t = math.log(steps / _SHORT_RUN, _LONG_RUN / _SHORT_RUN)
    first, second = (
        1 - (1 - a) ** (1 - t) * (1 - b) ** t for a, b in zip(_SHORT_BETAS, _LONG_BETAS, strict=True)
    )
    return first, second


def set_rate(optimizer: Optimizer, config: TrainOptions, step: int, progress: float) -> None:
    """`step` counts from 0, and `progress` is the fraction of the budget that is spent."""
    factor = 0.1 ** (step // config.decay_every) if config.decay_every else 1.0
    if config.schedule == "linear":
        factor *= max(0.0, min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)))
    for group in optimizer.param_groups:
        group["lr"] = factor * group["peak"]


def set_betas(optimizer: Optimizer, config: TrainOptions, steps: int) -> None:
    """`steps` is the length of the run."""
    if config.optimizer == "adamw":
        for group in optimizer.param_groups:
            group["betas"] = config.betas or betas_for(steps)
