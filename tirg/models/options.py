"""The options of the neural retriever and its encoders, composers and objectives. They load no torch."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from tirg.config.options import (
    AbsolutePath,
    Earlier,
    Fraction,
    Key,
    Mutable,
    Options,
    PartOptions,
    Requires,
    Seed,
)
from tirg.config.registry import COMPOSERS, OBJECTIVES
from tirg.config.schema import RetrieverOptions
from tirg.config.training import FINE_TUNES, TRAINS, BudgetOptions, TrainOptions
from tirg.core.errors import TirgError


def is_timm_name(backbone: str) -> bool:
    """Otherwise it is the hub name or the folder of an image-text pair."""
    return "/" not in backbone.removeprefix("timm/").replace("\\", "/")


_TIMM = Requires("a timm model as model.backbone", lambda keys: is_timm_name(keys["model.backbone"]))
_HEADS = Requires("model.heads=true", lambda keys: keys["model.heads"])
_LSTM = Requires("model.text_encoder=lstm", lambda keys: keys["model.text_encoder"] == "lstm")
_PRETRAINED = Requires("a pretrained model.text_encoder", lambda keys: not _LSTM.holds(keys))
_TEXT_HEAD = Requires("the LSTM, or model.heads=true", lambda keys: _LSTM.holds(keys) or _HEADS.holds(keys))
_TARGETS = Requires("loss.candidates=images", lambda v: v.get("loss.candidates") != "captions")
PerStage = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]


class EncoderOptions(Options):
    SECTION = "model"

    frozen: bool = False
    """Freeze the backbone and a pretrained text encoder, and cache their features."""
    heads: bool = True
    """Give the backbone and a pretrained text encoder a linear head, of `dim` and `text_dim` outputs."""


class ImageEncoderOptions(EncoderOptions):
    backbone: str = "resnet18.tv_in1k"
    """A timm model, or the hub name or folder of an image-text pair such as SigLIP."""
    weights: str = "pretrained"
    """The initial weights: `pretrained` (from the hub), `random`, or a `.safetensors` or `.pth` file."""
    stem: Annotated[Annotated[int, Field(ge=2, multiple_of=2)] | None, _TIMM] = None
    """Channels of a deep stem (three 3×3 convolutions) that replaces a ResNet's own."""
    widths: Annotated[PerStage | None, _TIMM] = None
    """Channels of a ResNet's four stages, in place of its own."""
    depths: Annotated[PerStage | None, _TIMM] = None
    """Blocks in a ResNet's four stages, in place of its own."""
    stride: Annotated[Literal[8, 16, 32], BeforeValidator(lambda v: int(str(v))), _TIMM] = 32
    """A ResNet's output stride."""
    grid: PositiveInt = 1
    """The last feature map is pooled to `grid` × `grid` cells. Above 1, an embedding keeps the layout."""
    dim: Annotated[PositiveInt, _HEADS] = 512
    """Dimensions of an embedding."""
    identity: Annotated[float, Field(ge=0, le=0.75), _HEADS, FINE_TUNES] = 0.0
    """The fraction of an embedding that learns [which product it is](training.md#identity), in any colour."""
    lr: Annotated[NonNegativeFloat, Key("train.backbone_lr"), TRAINS, FINE_TUNES] = 1.0
    """The backbone's learning rate, as a multiple of `train.lr`."""
    transformer_lr: Annotated[
        PositiveFloat | None, Key("train.transformer_lr"), TRAINS, FINE_TUNES, Earlier(None)
    ] = 0.005
    """The most that `train.backbone_lr` may be for a pretrained transformer, which a higher rate ruins."""


class TextEncoderOptions(EncoderOptions):
    name: Annotated[str, Key("model.text_encoder")] = "lstm"
    """`lstm`, or the hub name or folder of a text encoder such as BERT, or of an image-text pair."""
    dim: Annotated[PositiveInt, Key("model.text_dim"), _TEXT_HEAD] = 512
    """Width of the word embeddings, the LSTM and the text feature."""
    dropout: Annotated[Fraction, _TEXT_HEAD] = 0.1
    """Dropout before the text encoder's head."""
    pooling: Annotated[Literal["last", "max"], Key("model.text_pooling"), _LSTM] = "last"
    """The text feature is the LSTM's `last` state, or the `max` of its states over the words."""
    embedding_lr: Annotated[NonNegativeFloat, Key("train.embedding_lr"), TRAINS, _LSTM] = 1.0
    """The learning rate of the LSTM's word embeddings, as a multiple of `train.lr`."""
    lr: Annotated[NonNegativeFloat, Key("train.text_lr"), TRAINS, FINE_TUNES, _PRETRAINED] = 0.01
    """The learning rate of a pretrained text encoder, as a multiple of `train.lr`."""


class ComposerOptions(PartOptions):
    SECTION, REGISTRY = "model", COMPOSERS

    name: Annotated[str, Key("model.composer")] = "tirg"
    """How the image and the text become a query: [the composers](models.md#composers)."""
    # These two are not keys. The network sets them to the widths of its encoders.
    dim: int = Field(512, exclude=True)
    text_dim: int = Field(512, exclude=True)


class TirgOptions(ComposerOptions):
    mix: tuple[float, float] = (1.0, 10.0)
    """The initial weights of the gate and of the residual."""


class SumOptions(ComposerOptions):
    mix: tuple[float, float] = (1.0, 10.0)
    """The weights of the image and of the text."""


class DropoutOptions(ComposerOptions):
    dropout: Fraction = 0.1
    """Dropout inside the composer."""


class ComposeAeOptions(DropoutOptions):
    reconstruction: Annotated[NonNegativeFloat, Key("loss.reconstruction"), TRAINS] = 0.1
    """The weight of ComposeAE's squared errors in decoding the image and the text from the query."""
    symmetry: Annotated[NonNegativeFloat, Key("loss.symmetry"), TRAINS, _TARGETS] = 0.01
    """The weight of ComposeAE's loss for a target that, rotated back, must find its source."""


class ArtemisOptions(ComposerOptions):
    terms: Literal["both", "explicit", "implicit"] = "both"
    """ARTEMIS scores by `explicit` matching with the text, `implicit` similarity to the image, or `both`."""


class NetworkOptions(Options):
    image: ImageEncoderOptions
    text: TextEncoderOptions
    composer: ComposerOptions


class Sampling(NamedTuple):
    """What an objective needs from the sampler."""

    targets: bool = True
    """Whether each query comes with a target image."""
    captions: bool = False
    """Whether labels are read as captions, so that augmentation must keep them true."""
    recolour: float = 0
    concepts: float = 0
    """The weight of the loss on the targets' concepts."""
    replay_steps: int = 0
    replay_maps: bool = True
    head_updates: int = 0
    colourways: bool = False
    """Whether a batch shows some of its products in a second colour."""


class ObjectiveOptions(PartOptions):
    SECTION, REGISTRY = "loss", OBJECTIVES

    name: Annotated[str, Key("loss.candidates")] = "images"
    """The objective. A query is contrasted with target `images` or with training `captions`."""
    scale: PositiveFloat = 4.0
    """The initial value of the learned scale that multiplies the normalised embeddings."""

    def sampling(self, queries: int) -> Sampling:
        """`queries` is the number in a step."""
        return Sampling()


class SoftmaxOptions(ObjectiveOptions):
    k: Annotated[int, Field(ge=2)] | Literal["all"] = "all"
    """The size of a set, positive included, or `all` for every candidate."""
    sets: Annotated[PositiveInt | None, Requires("a number as loss.k", lambda v: v["loss.k"] != "all")] = None
    """Sets for each query (M). By default, enough to use each negative once."""
    kernel: Literal["dot", "l2", "squared-l2"] = "dot"
    """The similarity: the dot product, or the negative L2 distance or its square."""


class ImageObjectiveOptions(SoftmaxOptions):
    same_label_negatives: bool = False
    """Count an image with the target's label as a negative, as the published recipe does."""
    targets_anchor: bool = False
    """Use targets as anchors too, and queries as negatives, as the authors' code does at K=2."""
    recolour: Annotated[Fraction, Key("train.recolour"), FINE_TUNES] = 0.0
    """The fraction of sources whose RGB channels are shuffled, with the colour words of their edits."""
    concepts: NonNegativeFloat = 0.0
    """The weight of a loss that [predicts each target image's concepts](training.md#the-loss)."""

    def sampling(self, queries: int) -> Sampling:
        if self.k != "all" and self.k > queries:
            raise TirgError(
                f"loss.k={self.k} is more than a step's {queries} target images "
                "(train.batch × train.edits). Lower it, or set loss.k=all."
            )
        return Sampling(recolour=self.recolour, concepts=self.concepts)


class CaptionObjectiveOptions(SoftmaxOptions):
    temperature: Annotated[PositiveFloat, Key("loss.query_softness")] = 1.0
    """The temperature of the queries' logits. Above 1, a query must lie closer to its caption to win."""
    refusal_margin: NonNegativeFloat = 4.0
    """Added to the logits of the captions that a query refuses, as "not black" does, to push them away."""
    max_captions: Annotated[int, Field(ge=2)] = 4096
    """Beyond this many captions, a step uses a sampled softmax: its positives and a sample of the rest."""
    replay_steps: Annotated[NonNegativeInt, Key("train.rehearsed_steps")] = 0
    """Each of this many steps is followed by three composer-only replay steps on recent embeddings."""
    replay_maps: Annotated[bool, Key("train.replay_maps"), Earlier(False)] = True
    """Whether a composer that takes a map gets replay steps too. They keep 30 steps' maps in memory."""
    head_updates: Annotated[NonNegativeInt, Key("train.head_updates")] = 0
    """A run of fewer steps ends by [refitting](training.md#refitting) the heads with up to the rest."""

    def sampling(self, queries: int) -> Sampling:
        extra = {name: getattr(self, name) for name in ("replay_steps", "replay_maps", "head_updates")}
        return Sampling(targets=False, captions=True, **extra)


class EncodingOptions(RetrieverOptions):
    """What the retrievers with a network share."""

    interpolation: Annotated[
        Literal["auto", "bilinear", "bicubic", "lanczos"], Key("data.interpolation"), Earlier("bilinear")
    ] = "auto"
    """The resizing filter. `auto` is the pretrained backbone's own, or else bilinear."""
    workers: Annotated[NonNegativeInt | None, Key("data.workers"), Mutable.ALWAYS] = None
    """Processes that decode images. By default none on a CPU, and one for each spare core beside a GPU."""
    batch: Annotated[PositiveInt | None, Key("eval.batch"), Mutable.ALWAYS] = None
    """Images encoded at once outside training steps. By default up to 256, by the device and their size."""

    init: Annotated[AbsolutePath | None, Key("train.init"), TRAINS] = None
    """An earlier run to [start from](own-data.md#start-from-an-earlier-run)."""

    @property
    def starts_from(self) -> Path | None:
        return self.init

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.resize == "within":
            raise TirgError("A network needs images of one shape. Set data.resize to crop or stretch.")
        return self


class NeuralOptions(EncodingOptions):
    network: NetworkOptions
    loss: Annotated[ObjectiveOptions, TRAINS]
    budget: BudgetOptions
    train: Annotated[TrainOptions, TRAINS]

    @property
    def holdout(self) -> tuple[float, int]:
        return self.train.validation, self.train.validation_seed

    def create(self, *arguments: Any) -> Any:
        return resolve_name("tirg.retrievers.onnx:OnnxRetriever")(self) if self.onnx else super().create()

    def sampling(self) -> Sampling:
        sampling = self.loss.sampling(self.train.batch * self.train.edits)
        return sampling._replace(colourways=self.network.image.identity > 0)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self.sampling()  # The objective refuses a batch that is too small for it.
        return self


_SUM = Requires("model.composer=sum", lambda keys: keys["model.composer"] == "sum")


class ResidualOptions(Options):
    SECTION = "train"

    batch: Annotated[int, Field(ge=2)] = 256
    """Queries in a step."""
    lr: PositiveFloat = 0.03
    """The first learning rate, which falls to zero."""
    regularization: PositiveFloat = 1.0
    """How strongly the residual is held near zero."""
    validation: Annotated[float, Field(ge=0, le=0.5), Key("data.validation")] = 0.2
    """The fraction of the groups in a validation fold. 0 keeps all that was learned, unchecked."""
    validation_seed: Annotated[Seed, Key("data.seed")] = 0
    """Seeds the validation folds."""


class DualEncoderOptions(EncodingOptions):
    backbone: Annotated[str, Key("model.backbone")] = "google/siglip-base-patch16-224"
    """The hub name or folder of an image-text pair such as SigLIP or CLIP. It stays frozen."""
    text_encoder: Annotated[str | None, Key("model.text_encoder")] = None
    """The pair whose text tower is used, if it is not `model.backbone`."""
    composer: Annotated[Literal["z-score", "sum", "product", "basic"], Key("model.composer")] = "z-score"
    """How the similarities to the image and the text are [combined](models.md#search-with-no-training)."""
    mix: Annotated[tuple[float, float], Key("model.mix"), _SUM] = (1.0, 3.0)
    """The weights of the image and of the text in the sum."""
    budget: BudgetOptions
    train: Annotated[ResidualOptions, TRAINS]

    def towers(self) -> NeuralOptions:
        """The options of the frozen towers, as a network that has nothing to learn."""
        network = NetworkOptions(
            image=ImageEncoderOptions(backbone=self.backbone, frozen=True, heads=False),
            text=TextEncoderOptions(name=self.text_encoder or self.backbone, frozen=True, heads=False),
            composer=SumOptions.model_construct(name="sum"),
        )
        shared = {name: getattr(self, name) for name in EncodingOptions.model_fields}
        untrained = {"loss": ObjectiveOptions(), "budget": BudgetOptions(steps=0), "train": TrainOptions()}
        return NeuralOptions.model_validate(shared | untrained | {"name": "neural", "network": network})

    @model_validator(mode="after")
    def _has_a_pair(self) -> Self:
        if is_timm_name(self.backbone) or self.text_encoder == "lstm":
            raise TirgError(
                "retriever=dual-encoder needs an image-text pair as model.backbone, such as "
                "google/siglip-base-patch16-224. Other encoders need retriever=neural, as in table.yaml."
            )
        if self.composer != "z-score" and self.budget.steps != 0:
            raise TirgError(f"model.composer={self.composer} has nothing to learn. Set train.steps=0.")
        return self
