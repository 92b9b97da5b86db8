"""How much of a run's steps or minutes is spent."""

import time

from tirg.config import TrainConfig

_CLOSING_SECONDS = 0.5  # To write the weights.


class Budget:
    def __init__(self, config: TrainConfig, seconds_spent: float) -> None:
        self._config = config
        self._start = time.perf_counter() - seconds_spent
        self.validation_seconds = 0.0
        """What the last validation is expected to take. A budget in minutes leaves room for it."""

    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def spent(self, steps: float) -> float:
        """The share that is gone after so many steps; 1 or more at the end."""
        if self._config.minutes is None:
            return steps / (self._config.steps or 1)
        total = 60 * self._config.minutes
        return self.seconds() / max(total / 2, total - self.validation_seconds - _CLOSING_SECONDS)
