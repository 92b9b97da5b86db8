"""Everything that a resumed run needs, in one file that is replaced atomically."""

import json
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from tirg.runtime import distributed
from tirg.runtime.transfer import to_host
from tirg.storage.files import read_arrays, reading, write_arrays
from tirg.storage.runs import CHECKPOINT
from tirg.training.optimization import Updater

_NAMES_IN_FORMAT_1 = {"objective.scale": "scale", "objective.words": "captions.words"}


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    chosen_step: int | None = None
    """The step whose weights validated best so far."""
    validation: float | None = None


def learned_state(module: nn.Module) -> dict[str, Tensor]:
    """The state dict without frozen weights, which may take a gigabyte."""
    frozen = {name for name, weight in module.named_parameters() if not weight.requires_grad}
    return {name: tensor for name, tensor in module.state_dict().items() if name not in frozen}


class Checkpoint:
    """Restores the saved state, if any. No random state is kept: a step is seeded by its number."""

    def __init__(self, folder: Path, module: nn.Module, updater: Updater) -> None:
        self.path, self.module, self._updater = folder / CHECKPOINT, module, updater
        self.progress, self._scaler = Progress(), updater.scaler
        self.best: dict[str, Tensor] = {}
        if saved := distributed.on_main(lambda: self._read() if self.path.exists() else None):
            self._restore(*saved)

    def save(self) -> None:
        distributed.on_main(self._write)

    def _restore(self, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = tensor
        if scaler := progress.pop("scaler", None):
            self._scaler.load_state_dict(scaler)
        self.progress, self.best = Progress(**progress), parts.pop("best", {})
        saved = parts.pop("module")
        names = {n: n if n in saved else _NAMES_IN_FORMAT_1.get(n, n) for n in learned_state(self.module)}
        with reading(self.path):
            self.module.load_state_dict({name: saved[old] for name, old in names.items()}, strict=False)
        self._updater.load_moments({int(number): state for number, state in parts.items()})

    def _write(self) -> None:
        moments, progress = self._updater.moments(), asdict(self.progress)
        if self._scaler.is_enabled():
            progress["scaler"] = self._scaler.state_dict()
        parts: dict[Any, dict[str, Tensor]] = {
            "module": learned_state(self.module),
            "best": self.best,
            **moments,
        }
        tensors = {f"{part}/{name}": t for part, named in parts.items() for name, t in named.items()}
        tensors = {name: tensor.contiguous() for name, tensor in to_host(tensors).items()}
        write_arrays(self.path, tensors, progress | {"checksum": _checksum(tensors, progress)})

    def _read(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors, progress = read_arrays(self.path, "pt")
        with reading(self.path):
            if progress.pop("checksum") != _checksum(tensors, progress):
                raise ValueError("its checksum differs")
        return {name: tensor.clone() for name, tensor in tensors.items()}, progress


def _checksum(tensors: dict[str, Tensor], progress: dict[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps([progress, sorted(tensors)]).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().data, checksum)
    return checksum
