"""How much of a run's steps or minutes is spent."""

import time
from collections.abc import Callable

from tirg.config.training import BudgetOptions

_SAVING_SECONDS = 0.5  # Reserved for writing the weights.


class Budget:
    def __init__(self, config: BudgetOptions, seconds_spent: float) -> None:
        self._config = config
        self._start = time.perf_counter() - seconds_spent
        self.validation_seconds = 0.0
        """The expected duration of the final validation. A budget in minutes leaves room for it."""

    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def spent(self, steps: float, owed_seconds: float = 0) -> float:
        """The fraction that is spent after this many steps, and the work that must follow them."""
        if self._config.minutes is None:
            return steps / (self._config.steps or 1)
        return (self.seconds() + owed_seconds) / self._available()

    def rest(self) -> Callable[[], float]:
        """Gives the fraction that is spent of the minutes that are left now, or 0 for a budget in steps."""
        if self._config.minutes is None:
            return lambda: 0.0
        start = self.seconds()
        return lambda: (self.seconds() - start) / max(1e-9, self._available() - start)

    def expected_steps(self, steps: int) -> int:
        """The length of the run. Under a budget in minutes, it is estimated from the steps so far."""
        return self._config.steps or (round(steps / self.spent(steps)) if steps else 0)

    def _available(self) -> float:
        total = 60 * (self._config.minutes or 0)
        return max(total / 2, total - self.validation_seconds - _SAVING_SECONDS)
