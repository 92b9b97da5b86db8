"""The trainer's options. They are kept here so that a run can be opened without the training code."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tirg.config.options import Earlier, Fraction, Key, Mutable, Options, Requires, Seed
from tirg.core.errors import TirgError

TRAINS = Requires("train.steps above 0", lambda keys: keys["train.steps"] != 0)
FINE_TUNES = Requires("model.frozen=false", lambda keys: not keys["model.frozen"])
_ADAMW = Requires("train.optimizer=adamw", lambda keys: keys["train.optimizer"] == "adamw")
_VALIDATES = Requires("data.validation above 0", lambda keys: keys["data.validation"])


class BudgetOptions(Options):
    SECTION = "train"

    steps: NonNegativeInt | None = None
    """The budget in steps, or 0 if there is nothing to learn. Setting it replaces `train.minutes`."""
    minutes: PositiveFloat | None = None
    """The budget in minutes, validation and saving included. Setting it replaces `train.steps`."""

    @model_validator(mode="after")
    def _has_one_budget(self) -> Self:
        if self.steps is None and self.minutes is None:
            raise TirgError("Training has no budget. Set train.steps or train.minutes.")
        if self.steps is not None and self.minutes:
            raise TirgError("train.steps and train.minutes are both set. Keep one of them.")
        return self


class TrainOptions(Options):
    SECTION = "train"

    batch: Annotated[int, Field(ge=2)] = 32
    """Source images in a step, over all processes."""
    edits: PositiveInt = 1
    """Queries made from each source image."""
    popularity: NonNegativeFloat = 0.0
    """The sampling exponent: an edit is drawn in proportion to its frequency to this power."""
    flip: Annotated[bool, FINE_TUNES] = False
    """Random horizontal flips. With image candidates, targets flip too, and texts swap left and right."""
    half_size_steps: Annotated[NonNegativeInt, FINE_TUNES] = 0
    """A ResNet sees images of 192 px or more at half size for this many steps, or 75% of the budget."""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """`adamw`, or `sgd` with momentum 0.9."""
    betas: Annotated[tuple[Fraction, Fraction] | None, _ADAMW, Earlier((0.8, 0.99))] = None
    """AdamW's betas. By default 0.8 and 0.99 up to 5,000 steps, rising to 0.9 and 0.999 at 20,000."""
    lr: PositiveFloat = 2e-3
    """The peak learning rate."""
    weight_decay: NonNegativeFloat = 0.01
    """Weight decay."""
    schedule: Literal["linear", "constant"] = "linear"
    """`linear` warms up, then decays to zero at the end of the budget; `constant` does neither."""
    decay_every: PositiveInt | None = None
    """Divide the learning rate by 10 every so many steps."""
    frozen_steps: Annotated[NonNegativeInt, FINE_TUNES] = 0
    """Freeze a ResNet's stem and first stage for this many steps, which makes those steps cheaper."""
    validation: Annotated[Fraction, Key("data.validation")] = 0.05
    """The fraction of the training split that is held out to choose the checkpoint. 0 keeps the last."""
    validation_seed: Annotated[Seed, Key("data.seed"), _VALIDATES] = 0
    """Seeds the validation split, so that it stays the same when `seed` changes."""
    validate_every: Annotated[PositiveInt | None, _VALIDATES] = None
    """Steps between validations. By default, far enough apart that they take a few percent of the time."""
    save_every: Annotated[PositiveInt, Mutable.ON_RESUME] = 500
    """Steps between checkpoints."""
    cache_gb: Annotated[NonNegativeFloat, Key("data.cache_gb"), Mutable.ALWAYS, FINE_TUNES] = 1.0
    """Memory for decoded training images, in each process. Images beyond it are decoded at each use."""
