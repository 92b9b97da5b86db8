"""A run's settings: the schema, and how files and overrides become one."""

from tirg.config.loading import dump_config, load_config
from tirg.config.schema import (
    Config,
    DataConfig,
    FeedbackConfig,
    LossConfig,
    MilConfig,
    ModelConfig,
    TrainConfig,
)

__all__ = [
    "Config",
    "DataConfig",
    "FeedbackConfig",
    "LossConfig",
    "MilConfig",
    "ModelConfig",
    "TrainConfig",
    "dump_config",
    "load_config",
]
