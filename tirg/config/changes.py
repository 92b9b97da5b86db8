"""Which keys may change once a run has begun."""

from collections.abc import Container, Mapping
from typing import Any

from tirg.config.loading import KEYS, flatten, is_read_by
from tirg.config.schema import Config, FeedbackConfig

# Where and how fast a run is computed, and not what.
_CIRCUMSTANCES = {"device", "precision", "data.root", "data.file", "data.workers", "data.cache_gb"}
_FRAME = {"data.image_size", "data.resize"}
ON_RESUME = _CIRCUMSTANCES | {"train.save_every", "eval.after_training"}
QUERY_TIME = {"concepts.rule", "hashing.t1", "hashing.t2"}
"""They change a ranking, and no stored feature."""
AFTER_TRAINING = {
    *QUERY_TIME,
    *_CIRCUMSTANCES,
    *(f"data.{key}" for key in ("name", "source", "scenes", "skip_bad_images", "test_wordings")),
    *(f"data.{key}" for key in ("task", "combined", "keep_source", "gallery", "captions", "part")),
    *(f"mil.{key}" for key in ("methods", "labels", "runs", "repeats")),
    *(f"feedback.{key}" for key in FeedbackConfig.model_fields),
    *(f"hashing.{key}" for key in ("threshold", "compared")),
}


def settings(config: Config, without: Container[str] = ()) -> dict[str, Any]:
    """The keys that its retriever reads, with JSON values. The run folder is none of them: a run may move."""
    return {
        key: value
        for key, value in flatten(config).items()
        if key != "output" and key not in without and is_read_by(key, config.retriever)
    }


def free_after_training(before: Mapping[str, Any], config: Config) -> set[str]:
    """On its own data, a key that moves the split is fixed: training images would reach the test."""
    if config.data.name != before.get("data.name"):
        return AFTER_TRAINING | {key for key in KEYS if key.startswith("data.")} - _FRAME
    return AFTER_TRAINING | ({"data.seed"} if config.data.name == "css-generated" else set())


def changes(before: Mapping[str, Any], config: Config, free: Container[str]) -> str:
    """What differs from earlier `settings`, in words. A key that they lack had its default."""
    before = {**flatten(Config.model_construct()), **before}
    now = settings(config, without=free)
    changed = [key for key in now if now[key] != before[key]]
    return "; ".join(f"{key} was {before[key]}, is {now[key]}" for key in changed)
