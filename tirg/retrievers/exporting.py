"""A run whose network is in ONNX, in float32 or in int8. It opens like any other run, and needs no torch."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tirg.config.registry import REGISTRIES, is_import_path
from tirg.core.errors import TirgError
from tirg.data.images.reading import Frame, UnreadableImage
from tirg.models.onnx import IMAGE_GRAPH
from tirg.retrievers.base import load_retriever
from tirg.runtime.environment import library_versions
from tirg.storage.cache import cached_folder, file_stamp
from tirg.storage.folders import checksums
from tirg.storage.runs import CONFIG, TEXTS, Onnx, Run, RunManifest, open_run
from tirg.types import Array, ImageSource

log = logging.getLogger(__name__)

MIN_AGREEMENT = 0.98
_SAMPLE, _SMALLEST_SAMPLE = 48, 4  # Images: half calibrate, and the other half check the result.


def as_onnx(run: Run) -> Run:
    """The run with its network as ONNX graphs, in a folder of the cache."""
    if run.manifest.onnx:
        return run

    def write(folder: Path) -> None:
        original = open_run(run.folder, ["device=cpu", "precision=float32"])
        load_retriever(original).save_onnx(folder)
        run.copy_files([CONFIG, TEXTS], folder)
        _finish(run, folder, Onnx(source=run.digest()))

    return _cached(run, "float32", write)


def in_precision(run: Run, images: Iterable[ImageSource]) -> Run:
    """The run itself or, if it asks for int8, a copy whose image encoder is calibrated on these images."""
    if not run.awaits_calibration:
        return run
    exact = as_onnx(run)
    pixels = _sample(list(images), load_retriever(open_run(exact.folder)).frame)
    return _cached(run, hashlib.sha256(pixels.data).hexdigest(), partial(_write_int8, run, exact, pixels))


def _write_int8(run: Run, exact: Run, pixels: Array, folder: Path) -> None:
    from tirg.models.onnx.quantization import agreement, quantize

    graphs = exact.folder / IMAGE_GRAPH, folder / IMAGE_GRAPH
    quantize(*graphs, pixels[::2])
    cosine = agreement(*graphs, pixels[1::2])
    if not cosine >= MIN_AGREEMENT:
        raise TirgError(
            f"int8 would harm {run.folder}: its embeddings have a centred cosine of {cosine:.3f} with "
            f"float32's, and need {MIN_AGREEMENT}. Leave out precision=int8. To search without torch, index "
            "with the folder that `tirg export --onnx` writes."
        )
    log.info(f"The int8 embeddings have a centred cosine of {cosine:.3f} with float32's.")
    others = [name for name in exact.manifest.files if not name.startswith(IMAGE_GRAPH)]
    exact.copy_files([*others, CONFIG], folder)
    _finish(run, folder, Onnx(source=run.source_digest(), precision="int8", agreement=cosine))


def _sample(images: Sequence[ImageSource], frame: Frame) -> Array:
    """The pixels of different, readable images, drawn from the whole list."""
    drawn: dict[bytes, Array] = {}
    for number in np.random.default_rng(0).permutation(len(images))[: 100 * _SAMPLE]:
        with suppress(UnreadableImage):  # It is reported when all the images are encoded.
            pixels = frame.pixels(images[int(number)])
            drawn[pixels.tobytes()] = pixels
        if len(drawn) == _SAMPLE:
            break
    if len(drawn) < _SMALLEST_SAMPLE:
        raise TirgError(
            f"precision=int8 needs {_SMALLEST_SAMPLE} different images to calibrate on, and {len(drawn)} "
            "can be read. Add images, or leave it out."
        )
    return np.stack(list(drawn.values()))


def _finish(run: Run, folder: Path, onnx: Onnx) -> None:
    files = checksums(folder, "**/[!.]*")
    del files[CONFIG]  # As in any run, the user may edit it.
    run.manifest.model_copy(update={"files": files, "onnx": onnx}).write(folder)


def _cached(run: Run, variant: str, write: Callable[[Path], None]) -> Run:
    """The run that `write` makes from this one. It keeps this one's overrides."""
    names = [str(run.config.settings().get(registry.key)) for registry in REGISTRIES]
    modules = [find_spec(name.partition(":")[0]) for name in names if is_import_path(name)]
    own_code = [file_stamp(Path(module.origin)) for module in modules if module and module.origin]
    key = run.digest(), (run.folder / CONFIG).read_bytes(), own_code, library_versions(), variant
    folder = cached_folder(repr(key), write, lambda cached: RunManifest.read(cached).verify_checksums(cached))
    return replace(run, folder=folder, manifest=RunManifest.read(folder))
