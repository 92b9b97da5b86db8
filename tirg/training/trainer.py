"""The training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from copy import copy
from pathlib import Path
from threading import Event
from typing import NamedTuple

import torch
from torch import Tensor

from tirg.config.training import BudgetOptions
from tirg.core.errors import TirgError
from tirg.models.network import Network
from tirg.models.objectives import Objective
from tirg.runtime.hardware import Hardware
from tirg.runtime.progress import training_bar
from tirg.runtime.signals import Stopped, stop_requests
from tirg.runtime.transfer import to_host
from tirg.storage.events import EventWriter
from tirg.training.budget import Budget
from tirg.training.checkpoint import Checkpoint, Progress, learned_state
from tirg.training.feed import Draw, Images, Inputs, feed
from tirg.training.optimization import Updater, set_betas, set_rate
from tirg.training.parallel import all_max, data_parallel
from tirg.training.refit import Refit
from tirg.training.sampler import REPLAYS, Sampler
from tirg.training.step import TrainingModel

log = logging.getLogger(__name__)

_LOG_EVERY = 10
_READ_EVERY = 20  # Steps. Reading a loss from a GPU makes the host wait until the GPU has caught up.
_FULL_SIZE_FROM = 0.75  # A fraction of the budget.
_TRAINED_PER_VALIDATED = 12  # In images. Encoding costs a third of training, so validation takes about 3%.


class Validator(NamedTuple):
    score: Callable[[Network, int], float]
    """The validation score of a network at a step. Higher is better."""
    images: int


class Trainer:
    def __init__(
        self,
        network: Network,
        objective: Objective,
        validator: Validator | None,
        sampler: Sampler,
        hardware: Hardware,
        folder: Path,
    ) -> None:
        self._validator, self._sampler, self._config = validator, sampler, sampler.config
        self._model = TrainingModel(network, objective, sampler, hardware)
        self._model.to(hardware.device).to(memory_format=torch.channels_last).train()
        self._call = data_parallel(self._model, hardware.device)
        self._updater = Updater(self._model.rates(), self._config.lr, self._config, hardware)
        self._checkpoint = Checkpoint(folder, self._model, self._updater)
        self._hardware, self._refit = hardware, Refit(self._model, self._call, sampler, hardware)
        self._refit_updates = 0
        self._unread: list[tuple[Tensor, float]] = []
        """The loss and the learning rate of the latest steps."""
        self._progress = self._checkpoint.progress
        if self._progress.steps:
            log.info("Resuming after step %d.", self._progress.steps)

    def run(self, images: Images, limit: BudgetOptions, events: EventWriter) -> Progress:
        """Train until the budget is spent, and leave the weights that validated best in the network."""
        progress, budget = self._progress, Budget(limit, self._progress.seconds)
        network = self._model.network
        draw = Draw(
            self._sampler, network.text.tokenize, self._model.replay_steps, network.image.identity is not None
        )
        events.purge_after(progress.steps)
        steps = feed(draw, images, self._hardware.device, progress.steps)
        with self._hardware.cudnn(autotune=True), stop_requests() as stop:
            with closing(steps):
                self._train(steps, budget, events, stop)
            self._finish(images, budget, stop)
        if self._checkpoint.best:
            network.load_state_dict(self._checkpoint.best, strict=False)
            log.info("Validation chose the weights of step %d of %d.", progress.chosen_step, progress.steps)
        progress.seconds = budget.seconds()
        return progress

    def counts(self) -> dict[str, int]:
        """What the network has really been given so far, by which a comparison checks that it is fair."""
        model, steps = self._model, self._progress.steps
        return {
            "updates": steps + REPLAYS * min(steps, model.replay_steps) + self._refit_updates,
            "can_replay": model.can_replay,
            "parameters": sum(p.numel() for p in model.network.parameters() if p.requires_grad),
        }

    def _train(
        self, steps: Iterator[list[Inputs[Tensor]]], budget: Budget, events: EventWriter, stop: Event
    ) -> None:
        progress, images = self._progress, self._sampler.images_per_step
        held_out = self._validator.images if self._validator else 0
        validate_every = self._config.validate_every or max(100, _TRAINED_PER_VALIDATED * held_out // images)
        read_every = 1 if self._hardware.device.type == "cpu" else _READ_EVERY
        spent, midway = all_max(*self._spent(budget))
        with training_bar(min(spent, 1)) as bar:
            while spent < 1:
                if not self._unread:
                    started = time.perf_counter()
                self._step(next(steps), budget, midway)
                done = progress.steps
                spent, midway, stopping = all_max(*self._spent(budget), stop.is_set())
                validates = spent < 1 and done % validate_every == 0
                saves = stopping or (spent < 1 and done % self._config.save_every == 0)
                if done % read_every == 0 or validates or saves or spent >= 1:
                    loss, speed = self._read_losses(started, events, last=spent >= 1)
                    budget.validation_seconds = held_out / speed / 2
                    bar.set_postfix_str(f"step {done}, loss {loss:.3f}, {speed:,.0f} images/s", False)
                    bar.update(min(spent, 1) - bar.n)
                if validates:
                    self._validate()
                if saves:
                    self._save(budget.seconds(), bool(stopping))

    def _finish(self, images: Images, budget: Budget, stop: Event) -> None:
        """Refit and validate. A stop saves the state from before both, so that a resumed run repeats them."""
        progress, refits = self._progress, self._refit.plan(self._progress.steps).updates > 0
        if refits and progress.validation is not None:  # Then validation may also reject the refit.
            self._validate()
        changing = learned_state(self._model) if refits else {}
        heads = {name: tensor for name, tensor in changing.items() if ".image.backbone." not in name}
        before = to_host(heads, copy=True), copy(progress), self._checkpoint.best
        progress.seconds = budget.seconds()
        self._refit_updates = self._refit.run(progress.steps, images, budget, stop.is_set)
        if not all_max(stop.is_set())[0]:
            self._validate()
        if all_max(stop.is_set())[0]:
            self._model.load_state_dict(before[0], strict=False)
            self._checkpoint.progress, self._checkpoint.best = before[1:]
            self._save(progress.seconds, stopping=True)

    def _spent(self, budget: Budget) -> tuple[float, float]:
        """The fraction of the budget that is spent now, and in the middle of the next step."""
        steps = self._progress.steps
        owed = self._refit.expected_seconds(steps, budget.seconds())
        return budget.spent(steps, owed), budget.spent(steps + 0.5, owed)

    def _step(self, inputs: list[Inputs[Tensor]], budget: Budget, spent: float) -> None:
        step, (batch, *replays), optimizer = self._progress.steps, inputs, self._updater.optimizer
        self._sampler.seed_torch(step)
        set_rate(optimizer, self._config, step, spent)
        set_betas(optimizer, self._config, budget.expected_steps(step))
        self._model.half_size = step < self._config.half_size_steps and spent < _FULL_SIZE_FROM
        self._updater.update(loss := self._call(self._model.loss, batch))
        self._unread.append((loss.detach(), optimizer.param_groups[0]["lr"]))
        for replay in replays:
            self._updater.update(self._call(self._model.replay_loss, replay))
        self._progress.steps += 1

    def _read_losses(self, started: float, events: EventWriter, last: bool) -> tuple[float, float]:
        """Check and log the steps since `started`. Return the latest loss, and the images a second."""
        (tensors, rates), done = zip(*self._unread, strict=True), self._progress.steps
        losses, self._unread = torch.stack(tensors).tolist(), []
        speed = len(losses) * self._sampler.images_per_step / (time.perf_counter() - started)
        for step, (loss, rate) in enumerate(zip(losses, rates, strict=True), done + 1 - len(losses)):
            if not math.isfinite(loss):
                raise self._diverged(f"The loss is {loss}", step)
            if step % _LOG_EVERY == 0 or (last and step == done):
                events.scalars("train", {"loss": loss, "rate": rate, "images_per_second": speed}, step)
        return losses[-1], speed

    def _validate(self) -> None:
        self._require_finite()
        if self._validator is None:
            return
        network, progress = self._model.network, self._progress
        score = self._validator.score(network, progress.steps)
        if progress.validation is None or score >= progress.validation:
            progress.validation, progress.chosen_step = score, progress.steps
            self._checkpoint.best = to_host(learned_state(network), copy=True)

    def _save(self, seconds: float, stopping: bool) -> None:
        self._require_finite()
        self._checkpoint.progress.seconds = seconds
        self._checkpoint.save()
        if stopping:
            raise Stopped(f"Saved after step {self._progress.steps}.")

    def _require_finite(self) -> None:
        """An update can make a weight infinite even though its own loss was finite."""
        finite = {name: tensor.isfinite().all() for name, tensor in learned_state(self._model).items()}
        for name, is_finite in to_host(finite).items():
            if not is_finite:
                raise self._diverged(f"{name} is no longer finite", self._progress.steps)

    def _diverged(self, what: str, step: int) -> TirgError:
        advice = (
            "precision=float32 or a lower train.lr,"
            if self._updater.scaler.is_enabled()
            else "a lower train.lr"
        )
        return TirgError(
            f"{what} at step {step}. Any earlier checkpoint is kept. "
            f"Train again with {advice} and another output=."
        )
