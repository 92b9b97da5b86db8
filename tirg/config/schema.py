"""Every config key, with its default and its meaning. docs/configuration.md is made from this."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from tirg.errors import TirgError
from tirg.registry import BENCHMARKS, COMPOSERS, RETRIEVERS


def _wording(text: str) -> str:
    if "{new}" not in text or set("{}") & set(text.replace("{new}", "").replace("{old}", "")):
        raise ValueError("a wording has {new}, may have {old}, and has no other braces")
    return text


T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or ())]
Wording = Annotated[str, AfterValidator(_wording)]
Side = Annotated[int, Field(ge=16, le=2048)]
Size = Annotated[tuple[Side, Side], BeforeValidator(lambda v: (v, v) if isinstance(v, int | str) else v)]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
UserPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]
Folder = Annotated[UserPath, AfterValidator(lambda path: path.resolve())]
PerStage = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class DataConfig(Section):
    name: Annotated[str, AfterValidator(BENCHMARKS.check)] = "css-generated"
    """The benchmark: `fashion200k`, `mitstates`, `css`, `css-generated`, `table` or `triplets`."""
    root: Folder | None = None
    """The benchmark's folder. Generated CSS needs none. For a table or triplets, by default the file's."""
    image_size: Size = (224, 224)
    """The size that the retriever sees: `224`, or `[height, width]`."""
    resize: Literal["crop", "stretch"] = "crop"
    """`crop` scales an image to cover that size and keeps the centre; `stretch` keeps all of it."""
    validation: Share = 0.05
    """The share of the training split that is held out to choose the checkpoint. 0 keeps the last."""
    skip_bad_images: bool = False
    """Leave out missing and unreadable images instead of refusing the data. The result lists them."""
    source: Literal["3d", "2d"] = "3d"
    """CSS only: `2d` shows each query's source as a flat drawing."""
    scenes: Annotated[int, Field(ge=2, le=100_000)] = 1000
    """Generated CSS only: base scenes in each split."""
    file: Folder | None = None
    """Table and triplets: the CSV, TSV or JSON Lines file."""
    image_column: str | None = None
    """Table: the column that names the image, if it has none of the usual names."""
    attributes: Several[str] = ()
    """Table: the columns that describe an image, and that a query may change."""
    caption_column: str | None = None
    """Table: one column of words, in place of `data.attributes`."""
    group_column: str | None = None
    """Table: rows with the same cell here, such as a product's ID, stay on one side of every split."""
    split_column: str | None = None
    """Table and triplets: a column that says `train` or `test`, in place of `data.test_share`."""
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """Table and triplets: the share of the groups that makes the test split."""
    wordings: Several[Wording] = ()
    """Table: more ways to word an edit, such as `{new} instead of {old}`."""
    test_wordings: Several[Wording] = ()
    """Table: word the test queries in these ways, instead of those that training uses."""
    seed: Seed = 0
    """Seeds the generated scenes and the cuts between splits, which so stay put when `seed` changes."""
    cache_gb: NonNegativeFloat = 1.0
    """Memory for decoded training images, in each process. Images beyond it are decoded at each use."""
    workers: NonNegativeInt | None = None
    """Processes that decode images. By default none on a CPU, and one for each spare core beside a GPU."""

    @model_validator(mode="after")
    def _file_is_read(self) -> Self:
        if self.file and self.name in BENCHMARKS and self.name not in ("table", "triplets"):
            raise TirgError(f"data.name={self.name} would ignore data.file. Use table.yaml or triplets.yaml.")
        return self


class ModelConfig(Section):
    backbone: str = "resnet18.tv_in1k"
    """A timm ResNet."""
    weights: str = "pretrained"
    """The backbone's start: `pretrained` (from the hub), `random`, or a `.safetensors` or `.pth` file."""
    stem: Annotated[int, Field(ge=2, multiple_of=2)] | None = None
    """Channels of a stem of three 3×3 convolutions, in place of the backbone's own."""
    widths: PerStage | None = None
    """Channels of the four stages, in place of the backbone's own."""
    depths: PerStage | None = None
    """Blocks in the four stages, in place of the backbone's own."""
    stride: Annotated[Literal[8, 16, 32], BeforeValidator(lambda v: int(str(v)))] = 32
    """Pixels for each cell of the last feature map."""
    grid: PositiveInt = 1
    """The map is pooled to `grid` × `grid` cells. Above 1, an embedding keeps where things are."""
    dim: PositiveInt = 512
    """Dimensions of an embedding."""
    text_dim: PositiveInt = 512
    """Width of the word embeddings, the LSTM and the text feature."""
    dropout: Share = 0.1
    """Dropout before the text head, and inside `concat`."""
    composer: Annotated[str, AfterValidator(COMPOSERS.check)] = "tirg"
    """`tirg`, `gate-only` or `residual-only`, each also with `-conv`; `concat`, `image-only`, `text-only`."""
    mix: tuple[float, float] = (1.0, 10.0)
    """Where TIRG's learned weights of the gate and of the residual start."""


class LossConfig(Section):
    candidates: Literal["images", "captions", "both"] = "images"
    """What a query is told apart from: the batch's target images, the training captions, or both."""
    k: Annotated[int, Field(ge=2)] | Literal["all"] = "all"
    """The size of a set, positive included, or `all` for every candidate."""
    sets: PositiveInt | None = None
    """Sets for each query (M). By default as many as use each negative once."""
    kernel: Literal["dot", "l2", "squared-l2"] = "dot"
    """The similarity: the dot product, or the negative L2 distance or its square."""
    scale: PositiveFloat = 4.0
    """Where the learned length of the embeddings starts."""
    same_label_negatives: bool = False
    """Let an image with the target's label count as a negative, as the published recipe does."""
    targets_anchor: bool = False
    """Let targets anchor sets too, and queries be negatives, as the authors' code does at K=2."""
    query_softness: PositiveFloat = 1.0
    """Captions only: divides the queries' logits, so that a query must land near its caption to win."""
    levelling: NonNegativeFloat = 0.0
    """Captions only: weight of a penalty that gives every image's softmax the same denominator."""
    max_captions: Annotated[int, Field(ge=2)] = 4096
    """Beyond this many captions, a step's candidates are its positives and a sample of the rest."""


class TrainConfig(Section):
    steps: PositiveInt | None = None
    """The budget in steps. Setting it replaces `train.minutes`."""
    minutes: PositiveFloat | None = None
    """The budget in minutes, validation and saving included. Setting it replaces `train.steps`."""
    batch: Annotated[int, Field(ge=2)] = 32
    """Source images in a step, over all processes."""
    edits: PositiveInt = 1
    """Queries made from each source image."""
    popularity: NonNegativeFloat = 0.0
    """An edit is drawn in proportion to its count to this power: its target's images, or its text's uses."""
    flip: bool = False
    """Mirror half of the images. Leave it off where texts say left and right."""
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """Move each image at random by up to this share of its shorter side."""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """`adamw`, or `sgd` with momentum 0.9."""
    lr: PositiveFloat = 2e-3
    """The peak learning rate."""
    backbone_lr: NonNegativeFloat = 1.0
    """The backbone's rate, as a multiple of `train.lr`."""
    embedding_lr: NonNegativeFloat = 1.0
    """The rate of the LSTM's word embeddings, as a multiple of `train.lr`."""
    weight_decay: NonNegativeFloat = 0.01
    """Weight decay."""
    schedule: Literal["linear", "constant"] = "linear"
    """`linear` warms up, then falls to zero at the end of the budget; `constant` does neither."""
    decay_every: PositiveInt | None = None
    """Divide the rate by 10 every so many steps."""
    frozen_steps: NonNegativeInt = 0
    """For so many steps the stem and the first stage do not learn, which makes a step cheaper."""
    rehearsed_steps: NonNegativeInt = 0
    """Captions only: each of so many steps is followed by three that train the composer on recent images."""
    validate_every: PositiveInt | None = None
    """Steps between validations. By default, far enough apart that they take a few percent of the time."""
    save_every: PositiveInt = 500
    """Steps between checkpoints."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.minutes:
            raise TirgError("train.steps and train.minutes are both set. Keep one of them.")
        return self


class EvalConfig(Section):
    after_training: bool = True
    """End `train` by evaluating on the test split."""


class Config(Section):
    retriever: Annotated[str, AfterValidator(RETRIEVERS.check)] = "neural"
    """The method: `neural`, or `random` for the level of chance."""
    output: UserPath | None = None
    """The run folder. By default `checkpoints/` and the config's name."""
    seed: Seed = 0
    """Seeds the initial weights and every draw in training."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    """`cpu`, `cuda`, `cuda:N` or `mps`. `auto` takes the first of CUDA, MPS and the CPU that is there."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 where the hardware has it, else float32. Scores are always float32."""
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()
    train: TrainConfig = TrainConfig()
    eval: EvalConfig = EvalConfig()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.retriever != "neural":
            return self
        if not (self.train.steps or self.train.minutes):
            raise TirgError("Training has no budget. Set train.steps or train.minutes.")
        targets = self.train.batch * self.train.edits
        if self.loss.candidates == "images" and self.loss.k != "all" and self.loss.k > targets:
            raise TirgError(
                f"loss.k={self.loss.k} is more than a step's {targets} target images "
                "(train.batch × train.edits). Lower it, or set loss.k=all."
            )
        return self
