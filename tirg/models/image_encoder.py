"""A timm ResNet, with the head that turns its last feature map into an embedding."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import ResNet
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from tirg.config import ModelConfig
from tirg.errors import TirgError, suggest


class ImageEncoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, config: ModelConfig, weights: str) -> None:
        super().__init__()
        self.backbone = _backbone(config, weights)
        self.channels: int = self.backbone.num_features
        self.pool = nn.AdaptiveAvgPool2d(config.grid)
        self.head = nn.Linear(self.channels * config.grid**2, config.dim)
        for name in ("mean", "std"):  # Buffers, so that the preprocessing is stored with the weights.
            self.register_buffer(name, 255 * torch.tensor(self.backbone.pretrained_cfg[name]))

    def maps(self, pixels: Tensor, first_stage_learns: bool = True) -> Tensor:
        """From uint8 (images, height, width, 3) to (images, channels, rows, columns)."""
        scaled = pixels.float().sub_(self.mean).div_(self.std)
        # This permutation copies nothing: it is the channels-last layout that the convolutions want.
        x, net = scaled.permute(0, 3, 1, 2).to(next(self.parameters()).dtype), self.backbone
        with torch.set_grad_enabled(first_stage_learns and torch.is_grad_enabled()):
            x = net.layer1(net.maxpool(net.act1(net.bn1(net.conv1(x)))))
        return net.layer4(net.layer3(net.layer2(x)))

    def embed(self, maps: Tensor) -> Tensor:
        """From feature maps to (images, dim)."""
        return self.head(self.pool(maps).flatten(1))

    def freeze(self, dtype: torch.dtype) -> None:
        """Fold batch norm into the backbone's convolutions and cast them. Only inference works after this."""
        for module in list(self.eval().backbone.modules()):
            # In a ResNet, a norm that is declared straight after a convolution also runs straight after it.
            for (name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
                if type(conv) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d | nn.SyncBatchNorm):
                    setattr(module, name, fuse_conv_bn_eval(conv, norm))
                    setattr(module, norm_name, nn.Identity())
        self.backbone.to(dtype=dtype, memory_format=torch.channels_last)


def _backbone(config: ModelConfig, weights: str) -> Any:
    resnets = timm.list_models(module=ResNet.__module__.rpartition(".")[2])
    tagged = timm.list_models([f"{name}.*" for name in resnets], pretrained=True)
    if config.backbone not in resnets + tagged:
        raise TirgError(
            f"model.backbone={config.backbone} is no timm ResNet. {suggest(config.backbone, resnets)}"
        )
    shape: dict[str, Any] = {
        key: value for key, value in (("channels", config.widths), ("layers", config.depths)) if value
    }
    if config.stem:
        shape |= {"stem_type": "deep", "stem_width": config.stem // 2}
    if shape and weights == "pretrained":
        raise TirgError(
            "Pretrained weights do not fit model.stem, widths or depths. Set model.weights=random."
        )
    options: dict[str, Any] = {"num_classes": 0, "output_stride": config.stride, **shape}
    if weights == "random":
        # timm starts each block as the identity, which a short run spends its first steps undoing.
        return timm.create_model(config.backbone, zero_init_last=False, **options)
    if weights != "pretrained":
        if not (file := Path(os.path.expanduser(weights))).is_file():
            raise TirgError(
                f"model.weights={weights} is no file. Name one, or write `pretrained` or `random`."
            )
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    try:
        return timm.create_model(config.backbone, pretrained=True, **options)
    except Exception as error:  # The hub's client, torch and safetensors each have their own errors.
        raise TirgError(
            f"Cannot load model.weights={weights} into {config.backbone}: {str(error)[:300]}\n"
            "Set model.weights to a file of that backbone's weights; `pretrained` needs huggingface.co once."
        ) from error
