"""Reading and writing a run folder."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python

from tirg.config import Config, dump_config, load_config
from tirg.config.loading import resumed
from tirg.config.options import Mutable, Options
from tirg.config.parsing import parse_override, read_yaml
from tirg.config.registry import REGISTRIES, is_import_path
from tirg.core.errors import TirgError
from tirg.storage.files import read_json, reading, write_bytes, write_json, write_json_lines, writing
from tirg.storage.folders import Manifest, checksums, holds_files, locked
from tirg.storage.inventory import Inventory
from tirg.types import Split

log = logging.getLogger(__name__)

CONFIG, MODEL, TEXTS, INVENTORY = "config.yaml", "model", "texts.json", "inventory.json"
CHECKPOINT = "checkpoint.safetensors"
_REMOVED = "loss.levelling", "train.shift"
_OR_ELSEWHERE = "or set another output=."


class Training(BaseModel):
    """What `fit` reported, with the data and the hardware that it used."""

    model_config = ConfigDict(extra="allow")
    seconds: float
    images: int
    validation_images: int
    processes: int
    hardware: dict[str, Any]
    versions: dict[str, str]
    skipped_images: list[str]
    # Format 1 stored these as `traces`.
    training_hashes: list[str] = Field(validation_alias=AliasChoices("training_hashes", "traces"))


class Onnx(BaseModel):
    """How a run's network was exported."""

    source: str
    """The digest of the run that it came from."""
    precision: Literal["float32", "int8"] = "float32"
    agreement: float | None = None
    """In int8, the mean centred cosine with float32's embeddings."""


class RunManifest(Manifest):
    KIND, FORMAT = "run", 2

    data: str
    """The training split's fingerprint."""
    settings: dict[str, Any]
    """The config keys that the run reads, with their values when training started."""
    training: Training | None
    """None until training has finished."""
    onnx: Onnx | None = None

    def changes(self, config: Config, mutable: Iterable[str]) -> str:
        """How a config differs from these settings, in words. A key that they lack had its default."""
        defaults = {s.key: s.when_absent for s in config.read() if not s.field.is_required()}
        before, now = to_jsonable_python(defaults) | self.settings, config.settings(without=mutable)
        return "; ".join(f"{k} was {before.get(k)}, is {v}" for k, v in now.items() if v != before.get(k))


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    config: Config
    manifest: RunManifest
    sets_precision: bool = False
    """Whether an override chose its precision."""

    @property
    def training(self) -> Training:
        assert self.manifest.training is not None
        return self.manifest.training

    @property
    def model_folder(self) -> Path:
        return self.folder if self.manifest.onnx else self.folder / MODEL

    @property
    def is_int8(self) -> bool:
        return self.manifest.onnx is not None and self.manifest.onnx.precision == "int8"

    @property
    def awaits_calibration(self) -> bool:
        return self.config.retriever.precision == "int8" and not self.is_int8

    def example_texts(self) -> list[str]:
        """A sample of the texts that it was trained on."""
        return read_json(self.folder / TEXTS)

    def recipe(self) -> str:
        """A key that is equal for runs that differ only in their seed and hardware."""
        varying = {"seed", *self.config.mutable(Mutable.ON_RESUME)}
        return repr((self.manifest.data, self.config.settings(without=varying)))

    def query_settings(self) -> dict[str, Any]:
        keys = self.config.mutable(Mutable.CHANGES_RANKING)
        if self.config.retriever.precision == "int8":
            keys.add("precision")
        return {key: value for key, value in self.config.settings().items() if key in keys}

    def require_same(self, options: Options, keys: Iterable[str]) -> None:
        """Refuse to start from this run with options that differ from its own in these keys."""
        own, given = self.config.settings(), to_jsonable_python({s.key: s.value for s in options.declared()})
        for key in keys:
            if own.get(key) != given[key]:
                raise TirgError(
                    f"train.init={self.folder} has {key}={own.get(key)}, and this run has {given[key]}. "
                    "Use the config that it was trained with."
                )
        self.manifest.verify_checksums(self.folder)

    def digest(self) -> str:
        """A hash that is equal for two runs only if they compute the same features."""
        settings = self.config.settings(without=self.config.mutable(Mutable.ALWAYS))
        own = {s.key: settings[s.key] for s in self.config.retriever.declared() if s.key in settings}
        return hashlib.sha256(repr((own, self.manifest.files)).encode()).hexdigest()[:16]

    def source_digest(self) -> str:
        """The digest of the run that was trained: this one, or the one that it was exported from."""
        return self.manifest.onnx.source if self.manifest.onnx else self.digest()

    def copy_model(self, to: Path) -> None:
        """Copy the run to another folder, without its results and events."""
        self.manifest.verify_checksums(self.folder)
        self.copy_files([*self.manifest.files, CONFIG], to)
        self.manifest.write(to)

    def copy_files(self, names: Iterable[str], to: Path) -> None:
        for name in names:
            with (self.folder / name).open("rb") as content, writing(to / name) as copy:
                shutil.copyfileobj(content, copy)


def open_run(folder: Path, overrides: Sequence[str] = (), optional: Sequence[str] = ()) -> Run:
    """Overrides may choose the data, the protocol and the hardware, but not the model."""
    manifest = RunManifest.read(folder)
    if manifest.training is None:
        raise TirgError(f"{folder} has not finished training. Repeat its command with --resume.")
    given = dict(map(parse_override, (*optional, *overrides)))
    if "output" in given:
        raise TirgError("output= is for `train`. A finished run keeps its results in its own folder.")
    _refuse_own_code(folder, given)
    # A run that was trained on a GPU must open on a laptop. Every device has float32, so that choice is kept.
    precision = "float32" if manifest.settings.get("precision") == "float32" else "auto"
    portable = ["device=auto", f"precision={precision}", "data.workers=", "eval.batch="]
    if manifest.onnx:
        overrides = [*overrides, *_onnx_hardware(folder, manifest.onnx, given)]
    config = load_config(folder / CONFIG, overrides, [*portable, *optional], stored=True)
    mutable = config.mutable(Mutable.AFTER_TRAINING)
    if manifest.settings.get("loss.candidates") == "both":  # `load_config` has replaced it.
        mutable.add("loss.candidates")
    if config.data.name != manifest.settings.get("data.name"):  # On its own data, the split must not move.
        mutable |= {setting.key for setting in config.data.declared()}
    if changed := manifest.changes(config, mutable | config.mutable(Mutable.ON_RESUME)):
        raise TirgError(
            f"This cannot change after training, by an override or in {folder / CONFIG}: {changed}. "
            f"These can: {', '.join(sorted(mutable - {'output'}))}."
        )
    return Run(folder, config, manifest, given.get("precision", "auto") != "auto")


def _onnx_hardware(folder: Path, onnx: Onnx, given: dict[str, Any]) -> list[str]:
    """Graphs run on the CPU, in the precision that they have. One in float32 can still be quantised."""
    for key, allowed in (("device", ["cpu"]), ("precision", [onnx.precision, "int8"])):
        if given.get(key, "auto") not in ("auto", *allowed):
            cause = f"The model in {folder} is in {onnx.precision} ONNX, for the CPU"
            raise TirgError(f"{cause}. Leave out {key}={given[key]}, or use the run that it came from.")
    return ["device=cpu", f"precision={'int8' if given.get('precision') == 'int8' else onnx.precision}"]


def as_begun(config: Config) -> Config:
    """The config with which to resume the run in its output folder, if that holds one."""
    assert config.output is not None
    if not RunManifest.path(config.output).exists():
        return config
    manifest = RunManifest.read(config.output)
    if not _has_trained(config.output, manifest):
        return config
    begun, given = resumed(config, manifest.settings), config.settings()
    if kept := [
        f"{key}={value}" for key, value in begun.settings().items() if given.get(key, value) != value
    ]:
        log.warning("%s began in an earlier version, and keeps %s.", config.output, " ".join(kept))
    return begun


def _has_trained(folder: Path, manifest: RunManifest) -> bool:
    """A run that stopped before its first checkpoint has not."""
    return manifest.training is not None or (folder / CHECKPOINT).exists()


def _refuse_own_code(folder: Path, overrides: dict[str, Any]) -> None:
    """A config may name a user's module. A downloaded run must not be able to bring that module along."""
    with reading(folder / CONFIG):
        values = [*((k, entry.value) for k, entry in read_yaml(folder / CONFIG).items()), *overrides.items()]
    if any(is_import_path(str(value)) for key, value in values if key in {r.key for r in REGISTRIES}):
        for file in folder.rglob("*"):
            if file.name.endswith(tuple(all_suffixes())):
                cause = f"{folder} names a class to import and holds code: {file}"
                raise TirgError(f"{cause}. Move that out if you trust it.")


class RunWriter:
    """Writes a run folder. `write_run` holds the folder's lock while it does."""

    def __init__(self, folder: Path, config: Config, resume: bool) -> None:
        self.folder, self.config = folder, config
        self._manifest: RunManifest | None = None
        if not RunManifest.path(folder).exists():
            if holds_files(folder):
                raise TirgError(f"{folder} holds other files. Set output= to a new or empty folder.")
            return
        manifest = RunManifest.read(folder)
        if not _has_trained(folder, manifest):
            return
        if not resume:
            raise TirgError(f"{folder} already holds a run. Add --resume to continue it, {_OR_ELSEWHERE}")
        if changed := manifest.changes(config, config.mutable(Mutable.ON_RESUME)):
            raise TirgError(f"{folder} began with another recipe: {changed}. Undo that, {_OR_ELSEWHERE}")
        if manifest.training is None and (gone := [key for key in _REMOVED if manifest.settings.get(key)]):
            log.warning("%s goes on without %s, which this version has removed.", folder, " and ".join(gone))
        self._manifest = manifest

    def begin(self, split: Split) -> Run | None:
        """Returns the run if it has finished already."""
        folder, config, manifest = self.folder, self.config, self._manifest
        if manifest is None:
            # The manifest comes first, so that an interrupted job's folder is recognised as a run.
            self._manifest = RunManifest(data=split.fingerprint, settings=config.settings(), training=None)
            self._manifest.write(folder)
            write_json_lines(folder / INVENTORY, [Inventory.of(split)])
        elif change := self._change_in(split, manifest):
            cause = f"The training data have changed since {folder} began ({change})"
            raise TirgError(f"{cause}. Restore them, {_OR_ELSEWHERE}")
        elif manifest.training is not None:
            return self._clean_up(manifest)
        write_bytes(folder / CONFIG, dump_config(config).encode())
        return None

    def finish(self, save_model: Callable[[Path], None], training: Training, texts: list[str]) -> Run:
        assert self._manifest is not None
        write_json(self.folder / TEXTS, texts)
        shutil.rmtree(self.folder / MODEL, ignore_errors=True)  # A killed attempt may have left files.
        save_model(self.folder / MODEL)
        files = checksums(self.folder, TEXTS, f"{MODEL}/**/[!.]*")
        manifest = self._manifest.model_copy(update={"training": training, "files": files})
        manifest.write(self.folder)
        return self._clean_up(manifest)

    def _clean_up(self, manifest: RunManifest) -> Run:
        for name in (CHECKPOINT, INVENTORY):
            (self.folder / name).unlink(missing_ok=True)
        return Run(self.folder, self.config, manifest)

    def _change_in(self, split: Split, manifest: RunManifest) -> str | None:
        if manifest.training is not None:
            return None if manifest.data == split.fingerprint else "their images, labels or queries"
        with reading(self.folder / INVENTORY):
            return Inventory(*read_json(self.folder / INVENTORY)).difference(Inventory.of(split))


@contextmanager
def write_run(folder: Path, config: Config, resume: bool) -> Iterator[RunWriter]:
    with locked(folder):
        yield RunWriter(folder, config, resume)
