"""A run folder: what is in it, and who may write to it."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

from tirg.artifacts import (
    holds_files,
    locked,
    read_json,
    read_manifest,
    reading,
    write_bytes,
    write_json,
    writing,
)
from tirg.config import Config, FeedbackConfig, changed_keys, dump_config, load_config
from tirg.config.loading import flatten, is_read_by
from tirg.errors import TirgError
from tirg.registry import SECTIONS, is_import_path
from tirg.retrievers import Retriever, create_retriever
from tirg.training.checkpoint import CHECKPOINT

FORMAT = 1
MANIFEST, CONFIG, MODEL, TEXTS = "run.json", "config.yaml", "model", "texts.json"

# Keys that say where and how fast a run is computed, and not what.
_CIRCUMSTANCES = {"output", "device", "precision", "data.root", "data.file", "data.workers", "data.cache_gb"}
_FREE_ON_RESUME = _CIRCUMSTANCES | {"train.save_every", "eval.after_training"}
_QUERY_TIME = ("concepts.rule", "hashing.t1", "hashing.t2")
_FREE_AFTER_TRAINING = {
    *_QUERY_TIME,
    *(_CIRCUMSTANCES - {"output"}),
    *(f"data.{key}" for key in ("name", "source", "scenes", "skip_bad_images", "test_wordings")),
    *(f"data.{key}" for key in ("task", "combined", "keep_source", "gallery", "captions", "part")),
    *(f"mil.{key}" for key in ("methods", "labels", "runs", "repeats")),
    *(f"feedback.{key}" for key in FeedbackConfig.model_fields),
    *(f"hashing.{key}" for key in ("threshold", "compared")),
}


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    config: Config
    training: dict[str, Any]
    """What fitting reported, with the data and the hardware that it had."""
    trained_on: str = ""
    """The training split's fingerprint."""

    def retriever(self) -> Retriever:
        retriever = create_retriever(self.config)
        retriever.load(self.folder / MODEL)
        return retriever

    def example_texts(self) -> list[str]:
        """A sample of the texts that it was trained on."""
        return read_json(self.folder / TEXTS)

    def recipe(self) -> str:
        """Equal for runs that differ only in their seed, and in where they were computed."""
        values, unused = flatten(self.config), _FREE_ON_RESUME | {"seed"}
        return repr(
            [
                self.trained_on,
                *(v for k, v in values.items() if k not in unused and is_read_by(k, self.config.retriever)),
            ]
        )

    def query_settings(self) -> dict[str, Any]:
        """What may change after training, and changes a ranking."""
        return {
            k: v
            for k, v in flatten(self.config).items()
            if k in _QUERY_TIME and is_read_by(k, self.config.retriever)
        }

    def digest(self) -> str:
        """Equal for two runs exactly when they encode alike."""
        sections = (
            "seed",
            "data.image_size",
            "data.resize",
            "retriever",
            *SECTIONS.get(self.config.retriever, ()),
        )
        values = flatten(self.config).items()
        settings = [
            v for k, v in values if k.startswith(sections) and k not in _FREE_AFTER_TRAINING | _FREE_ON_RESUME
        ]
        digest = hashlib.sha256(repr(settings).encode())
        for file in self._model_files():
            with reading(file), file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()[:16]

    def copy_model(self, to: Path) -> None:
        """Make `to` a run as well, without this one's results and events."""
        for file in [*self._model_files(), *(self.folder / name for name in (CONFIG, TEXTS, MANIFEST))]:
            with (
                reading(file),
                file.open("rb") as content,
                writing(to / file.relative_to(self.folder)) as copy,
            ):
                shutil.copyfileobj(content, copy)

    def _model_files(self) -> list[Path]:
        return sorted(file for file in (self.folder / MODEL).rglob("[!.]*") if file.is_file())


def open_run(folder: Path, overrides: Iterable[str] = ()) -> Run:
    """Overrides may choose the data, the protocol and the hardware. The model is what it was trained as."""
    manifest = _manifest(folder)
    if code := next((file for file in folder.rglob("*") if file.name.endswith(tuple(all_suffixes()))), None):
        _refuse_own_classes(folder, code)
    if manifest["training"] is None:
        raise TirgError(f"{folder} has not finished training. Repeat its command with --resume.")
    # A run that was trained on a GPU must open on a laptop.
    here = ["device=auto", "precision=auto", "data.workers="]
    config = load_config(folder / CONFIG, [*here, *overrides])
    # Elsewhere than in generated data, another seed would move training images into the test split.
    free = _FREE_AFTER_TRAINING | ({"data.seed"} if config.data.name == "css-generated" else set())
    if fixed := changed_keys(load_config(folder / CONFIG, here), config).keys() - free:
        raise TirgError(
            f"{', '.join(sorted(fixed))} cannot change after training. These can: {', '.join(sorted(free))}."
        )
    return Run(folder, config, manifest["training"], manifest["data"])


def _refuse_own_classes(folder: Path, code: Path) -> None:
    """A config may name a user's module. A run from elsewhere must not be able to bring that module along."""
    config = load_config(folder / CONFIG)
    if any(map(is_import_path, (config.retriever, config.data.name, config.model.composer))):
        raise TirgError(
            f"{folder} names a class to import and holds code: {code}. Move that out if you trust it."
        )


class RunWriter:
    """The one writer of a run folder."""

    def __init__(self, folder: Path, config: Config, resume: bool) -> None:
        self.folder, self.config = folder, config
        self._manifest = _manifest(folder) if (folder / MANIFEST).exists() else None
        self.finished = bool(self._manifest and self._manifest["training"] is not None)
        if not self.finished and not (folder / CHECKPOINT).exists() and self._manifest is not None:
            self._manifest = None  # It stopped before it had learned anything to keep.
        elif self._manifest is None:
            if holds_files(folder):
                raise TirgError(f"{folder} holds other files. Set output= to a new or empty folder.")
        elif not resume:
            raise TirgError(
                f"{folder} already holds a run. Add --resume to go on with it, or set another output=."
            )
        else:
            self._require_same_recipe()

    def begin(self, fingerprint: str) -> None:
        if self._manifest is None:
            # The manifest first: whatever a kill leaves behind is then known to be a run's.
            write_json(self.folder / MANIFEST, {"format": FORMAT, "data": fingerprint, "training": None})
        self.require_same_data(fingerprint)
        write_bytes(self.folder / CONFIG, dump_config(self.config).encode())

    def require_same_data(self, fingerprint: str) -> None:
        if self._manifest and self._manifest["data"] != fingerprint:
            raise TirgError(
                f"The training images, labels or queries have changed since {self.folder} began. "
                "Restore them, or set another output=."
            )

    def finish(self, retriever: Retriever, training: dict[str, Any], texts: list[str]) -> None:
        write_json(self.folder / TEXTS, texts)
        retriever.save(self.folder / MODEL)
        write_json(self.folder / MANIFEST, _manifest(self.folder) | {"training": training})
        (self.folder / CHECKPOINT).unlink(missing_ok=True)

    def _require_same_recipe(self) -> None:
        changes = changed_keys(load_config(self.folder / CONFIG), self.config)
        if named := [
            f"{key} was {old}, is {new}" for key, (old, new) in changes.items() if key not in _FREE_ON_RESUME
        ]:
            raise TirgError(
                f"{self.folder} began with another recipe: {'; '.join(named)}. "
                "Undo that, or set another output=."
            )


@contextmanager
def write_run(folder: Path, config: Config, resume: bool) -> Iterator[RunWriter]:
    with locked(folder):
        yield RunWriter(folder, config, resume)


def _manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / MANIFEST, "run", FORMAT, {"data", "training"})
