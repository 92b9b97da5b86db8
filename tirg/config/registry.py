"""What each name in a config stands for. Entries are import paths, so listing them imports nothing."""

from inspect import get_annotations
from pkgutil import resolve_name
from typing import Any

from tirg.core.errors import TirgError, suggest


def is_import_path(name: str) -> bool:
    return ":" in name


class Registry(dict[str, str]):
    """The choices for one kind of part. A user's own class is named `module:Class`, and needs no entry.

    An entry is `module:Class`, relative to the package of the base class. A part's options are the type
    of its `config` attribute. After a space, an entry may name them as `package:Class`, a class in
    `tirg/package/options.py`, so that checking a config does not have to import the part.
    """

    def __init__(self, key: str, base: str, entries: dict[str, str]) -> None:
        super().__init__(entries)
        self.key, self._base, self._package = key, base, base.rpartition(".")[0]

    def load(self, name: str) -> Any:
        if name not in self and not is_import_path(name):
            raise TirgError(f"{self.key}={name} is unknown. {suggest(name, self)}")
        try:
            kind = resolve_name(f"{self._package}.{self[name].split()[0]}" if name in self else name)
        except (ImportError, AttributeError, ValueError) as error:
            advice = "Install tirg with its dependencies." if name in self else "Is its folder on PYTHONPATH?"
            raise TirgError(f"Cannot import {self.key}={name}: {error}. {advice}") from error
        base = resolve_name(self._base)
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise TirgError(f"{self.key}={name} is not a subclass of {base.__name__}.")
        return kind

    def options(self, name: str) -> Any:
        package, _, named = self.get(name, "").partition(" ")[2].partition(":")
        if named:
            return resolve_name(f"tirg.{package}.options:{named}")
        declaring = next(kind for kind in self.load(name).__mro__ if "config" in get_annotations(kind))
        return get_annotations(declaring, eval_str=True)["config"]


RETRIEVERS = Registry(
    "retriever",
    "tirg.retrievers.base:Retriever",
    {
        "neural": "neural:NeuralRetriever models:NeuralOptions",
        "dual-encoder": "dual_encoder.retriever:DualEncoderRetriever models:DualEncoderOptions",
        "fisher-svm": "fisher:FisherRetriever classical:FisherSvmOptions",
        "mil-svm": "mil:MilRetriever classical:MilSvmOptions",
        "min-hash": "min_hash:MinHashRetriever classical:MinHashOptions",
        "curvelet": "curvelet:CurveletRetriever classical:RetrieverOptions",
        "random": "random:RandomRetriever classical:RetrieverOptions",
    },
)

BENCHMARKS = Registry(
    "data.name",
    "tirg.data.benchmark:Benchmark",
    {
        "fashion200k": "benchmarks.fashion200k:Fashion200k data:DataOptions",
        "mitstates": "benchmarks.mitstates:MitStates data:DataOptions",
        "css": "benchmarks.css.official:Css data:CssOptions",
        "css-generated": "benchmarks.css.generated:GeneratedCss data:GeneratedCssOptions",
        "fashioniq": "benchmarks.fashioniq:FashionIq data:FashionIqOptions",
        "cirr": "benchmarks.cirr:Cirr data:CirrOptions",
        "shoes": "benchmarks.shoes:Shoes data:DataOptions",
        "circo": "benchmarks.circo:Circo data:CircoOptions",
        "voc": "benchmarks.voc:Voc data:VocOptions",
        "table": "user.table:Table data:TableOptions",
        "triplets": "user.triplets:Triplets data:TripletsOptions",
        "folders": "user.class_folders:ClassFolders data:ClassFoldersOptions",
        "bags": "user.bags:BagFile data:BagFileOptions",
        "none": "benchmarks.none:NoData data:NoDataOptions",
    },
)

COMPOSERS = Registry(
    "model.composer",
    "tirg.models.composers.base:Composer",
    {
        "tirg": "tirg:Tirg models:TirgOptions",
        "tirg-conv": "tirg:TirgConv models:TirgOptions",
        "gate-only": "tirg:GateOnly models:TirgOptions",
        "residual-only": "tirg:ResidualOnly models:TirgOptions",
        "gate-only-conv": "tirg:GateOnlyConv models:TirgOptions",
        "residual-only-conv": "tirg:ResidualOnlyConv models:TirgOptions",
        "image-only": "single:ImageOnly models:ComposerOptions",
        "text-only": "single:TextOnly models:ComposerOptions",
        "concat": "concat:Concat models:DropoutOptions",
        "show-and-tell": "show_and_tell:ShowAndTell models:ComposerOptions",
        "parameter-hashing": "parameter_hashing:ParameterHashing models:ComposerOptions",
        "relationship": "relationship:Relationship models:ComposerOptions",
        "mrn": "mrn:Mrn models:ComposerOptions",
        "film": "film:Film models:ComposerOptions",
        "combiner": "combiner:Combiner models:DropoutOptions",
        "compose-ae": "compose_ae:ComposeAe models:ComposeAeOptions",
        "artemis": "artemis:Artemis models:ArtemisOptions",
        "sum": "weighted_sum:Sum models:SumOptions",
    },
)

OBJECTIVES = Registry(
    "loss.candidates",
    "tirg.models.objectives.base:Objective",
    {
        "images": "images:ImageObjective models:ImageObjectiveOptions",
        "captions": "captions:CaptionObjective models:CaptionObjectiveOptions",
    },
)

REGISTRIES = (RETRIEVERS, BENCHMARKS, COMPOSERS, OBJECTIVES)
