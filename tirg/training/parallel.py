"""Makes several processes compute the gradients that one would on their combined batch."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.functional_collectives import all_gather_single, wait_tensor
from torch.nn.parallel import DistributedDataParallel

from tirg.runtime import distributed


def data_parallel(module: nn.Module, device: torch.device) -> nn.Module:
    """A module that calls any of this module's methods, as `call(method, *inputs)`, under DDP."""
    if distributed.world_size() == 1:
        return _Caller(module)
    if device.type == "cuda":
        from timm.layers.norm_act import convert_sync_batchnorm  # torch's drops timm's activations.

        convert_sync_batchnorm(module)
    else:
        for norm in module.modules():
            if type(norm) in (nn.BatchNorm1d, nn.BatchNorm2d):  # timm's subclasses also hold an activation.
                norm.__class__ = _CpuSyncBatchNorm
    # Some composers leave the text encoder or a weight unused.
    return DistributedDataParallel(_Caller(module), find_unused_parameters=True)


def all_max(*values: float) -> list[float]:
    """The maximum of each value over the processes, so that all of them make the same decision."""
    maxima = torch.tensor(values, dtype=torch.float64)
    if distributed.world_size() > 1:
        dist.all_reduce(maxima, dist.ReduceOp.MAX)
    return maxima.tolist()


def all_gather(rows: Tensor) -> Tensor:
    """Every process's rows in rank order, with gradients. Every process must have as many rows."""
    if distributed.world_size() == 1 or not len(rows):
        return rows
    assert dist.group.WORLD is not None
    return wait_tensor(all_gather_single(rows.contiguous(), 0, dist.group.WORLD))


class _Caller(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, method: Callable[..., Tensor], *inputs: Any) -> Tensor:
        return method(*inputs)


class _CpuSyncBatchNorm(nn.BatchNorm2d):
    """SyncBatchNorm for the CPU, where torch has none. Every process must have as many rows."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def forward(self, x: Tensor) -> Tensor:
        mean, variance = self.running_mean, self.running_var
        if self.training:
            local = torch.var_mean(x.float(), [0, *range(2, x.ndim)], correction=0)
            variances, means = all_gather(torch.stack(local)[None]).unbind(1)
            mean, variance = means.mean(0), variances.mean(0) + means.var(0, correction=0)
            count = distributed.world_size() * x.numel() // x.shape[1]
            self.num_batches_tracked += 1
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum)
        weight, bias = (self.weight, self.bias) if self.affine else (1, 0)
        gain = weight * (variance + self.eps).rsqrt()
        shape = (-1,) + (1,) * (x.ndim - 2)
        return torch.addcmul((bias - mean * gain).view(shape), x, gain.view(shape)).to(x.dtype)
