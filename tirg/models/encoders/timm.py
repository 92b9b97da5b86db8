"""Image encoders on timm's backbones."""

import os
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from PIL.Image import Resampling
from timm.models import ResNet
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.utils.fusion import fuse_conv_bn_eval

from tirg.core.errors import TirgError, suggest
from tirg.models.convolution import SmallMapConv
from tirg.models.encoders.hub import cached_if_unreachable
from tirg.models.encoders.image import ImageEncoder, Size
from tirg.models.options import ImageEncoderOptions


def timm_encoder(config: ImageEncoderOptions, size: Size, weights: str, needs_map: bool) -> ImageEncoder:
    name = config.backbone.removeprefix("timm/")
    family = name.partition(".")[0]
    if not timm.is_model(family) or name not in [family, *timm.list_pretrained(f"{family}.*")]:
        known = timm.list_pretrained(f"{family}.*") if timm.is_model(family) else timm.list_models()
        raise TirgError(f"model.backbone={config.backbone} is not a timm model. {suggest(name, known)}")
    encoder = _encoder(name, config, size, weights, needs_map)
    if weights != "random":
        interpolation = timm.get_pretrained_cfg_value(name, "interpolation") or "bicubic"
        encoder.follow_pretraining(config, Resampling[interpolation.upper()])
    return encoder


def _encoder(
    name: str, config: ImageEncoderOptions, size: Size, weights: str, needs_map: bool
) -> ImageEncoder:
    if timm.models.is_model_in_modules(name.partition(".")[0], (ResNet.__module__.rpartition(".")[2],)):
        return ResNetEncoder(name, config, weights)
    if config.stem or config.widths or config.depths or config.stride != 32:
        raise TirgError(f"model.stem, widths, depths and stride reshape ResNets only, and {name} is not one.")
    return TimmEncoder(name, config, size, weights, needs_map)


class ResNetEncoder(ImageEncoder):
    """A ResNet can be resized, skip its first stage's backward pass, and fold its batch norms."""

    takes_any_size = True

    def __init__(self, name: str, config: ImageEncoderOptions, weights: str) -> None:
        given = {"channels": config.widths, "layers": config.depths}
        shape: dict[str, Any] = {key: value for key, value in given.items() if value}
        if config.stem:
            shape |= {"stem_type": "deep", "stem_width": config.stem // 2}
        if shape and weights == "pretrained":
            raise TirgError(
                "Pretrained weights do not fit model.stem, widths or depths. Set model.weights=random."
            )
        # By default timm initialises each block as the identity, which slows the start of a short run.
        shape |= {"output_stride": config.stride, "zero_init_last": False}
        net = _create(name, weights, num_classes=0, **shape)
        self.middle_channels = net.feature_info[-2]["num_chs"] if config.identity else 0
        channels = net.num_features + self.middle_channels
        super().__init__(config, net, channels, net.pretrained_cfg["mean"], net.pretrained_cfg["std"])

    def features(self, images: Tensor, first_stage_learns: bool) -> Tensor:
        net = self.backbone
        with torch.set_grad_enabled(first_stage_learns and torch.is_grad_enabled()):
            x = net.layer1(net.maxpool(net.act1(net.bn1(net.conv1(images)))))
        last = net.layer4(middle := net.layer3(net.layer2(x)))
        if not self.middle_channels:
            return last
        if middle.shape[2:] != last.shape[2:]:
            middle = nn.functional.avg_pool2d(middle, 2, ceil_mode=True)
        return torch.cat([last, middle], 1)

    def optimise(self, dtype: torch.dtype) -> None:
        for module in list(self.eval().backbone.modules()):
            # In a ResNet, a norm that is declared straight after a convolution also runs straight after it.
            for (name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
                if type(conv) in (nn.Conv2d, SmallMapConv) and isinstance(
                    norm, nn.BatchNorm2d | nn.SyncBatchNorm
                ):
                    setattr(module, name, fuse_conv_bn_eval(conv, norm))
                    setattr(module, norm_name, nn.Identity())
        super().optimise(dtype)


class TimmEncoder(ImageEncoder):
    """Any other timm model. It pools in its own way, such as by a class token, unless a map is needed."""

    def __init__(
        self, name: str, config: ImageEncoderOptions, size: Size, weights: str, needs_map: bool
    ) -> None:
        options: dict[str, Any]
        options = {"features_only": True, "out_indices": (-1,)} if needs_map else {"num_classes": 0}
        pretrained_cfg = timm.get_pretrained_cfg(name)
        assert pretrained_cfg is not None
        if pretrained_cfg.fixed_input_size:
            options["img_size"] = size
        try:
            net = _create(name, weights, **options).eval()
            with torch.no_grad():
                channels = _last_map(net, torch.zeros(1, 3, *size)).shape[1]
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            raise TirgError(
                f"{name} does not work at data.image_size={list(size)} with this composer: {error}"
            ) from error
        super().__init__(config, net, channels, pretrained_cfg.mean, pretrained_cfg.std)

    def features(self, images: Tensor, first_stage_learns: bool) -> Tensor:
        return _last_map(self.backbone, images)


def _last_map(net: Any, images: Tensor) -> Tensor:
    output = net(images)
    if isinstance(output, Tensor):
        return output[..., None, None]
    return output[0].permute(0, 3, 1, 2) if getattr(net, "output_fmt", None) == "NHWC" else output[0]


def _create(name: str, weights: str, **options: Any) -> Any:
    if weights == "random":
        return timm.create_model(name, **options)
    try:
        if weights == "pretrained":
            return _from_hub(name, options)
        if not (file := Path(os.path.expanduser(weights))).is_file():
            raise FileNotFoundError("there is no file of that name, and it is not `pretrained` or `random`")
        return _from_file(name, file, options)
    except Exception as error:  # The hub's client, torch and safetensors each have their own errors.
        raise TirgError(
            f"Cannot load model.weights={weights} into {name}: {str(error)[:300]}\n"
            "Set model.weights to a file of that backbone's weights; `pretrained` needs huggingface.co once."
        ) from error


def _from_hub(name: str, options: dict[str, Any]) -> Any:
    pretrained_cfg = timm.get_pretrained_cfg(name)
    repository = pretrained_cfg.hf_hub_id if pretrained_cfg else None
    with cached_if_unreachable(repository) if repository else nullcontext():
        return timm.create_model(name, pretrained=True, **options)


def _from_file(name: str, file: Path, options: dict[str, Any]) -> Any:
    """Without a classifier, timm ignores the weights that a file lacks. Hooks on the layers collect them."""
    missing: set[str] = set()

    def watch(layer: nn.Module, *_: object) -> None:
        layer.register_load_state_dict_post_hook(lambda _, keys: missing.update(keys.missing_keys))

    source = {"file": str(file), "custom_load": file.suffix == ".npz"}
    with register_module_parameter_registration_hook(watch):
        net: Any = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source, **options)
    classifier = timm.get_pretrained_cfg_value(name, "classifier") or ()
    if absent := sorted(key for key in missing if not key.startswith(classifier)):
        raise ValueError(f"it lacks {len(absent)} of the weights, such as {absent[0]}")
    return net
