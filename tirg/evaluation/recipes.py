"""Names the differences in recipe and budget between the methods of a comparison."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tirg.config.options import Mutable
from tirg.storage.runs import Run

type Recipe = Mapping[str, Any]
"""A run's config keys, and what its training really got, by the names that a comparison prints."""

_SELECTORS = ("seed", "retriever", "model.composer")
_RECORDED = {
    "steps": "steps made",
    "updates": "optimiser updates",
    "images": "training images",
    "sampled_images": "sampled images",
    "processes": "processes",
}
_MAX_NAMED = 3


def recipe_of(run: Run) -> Recipe:
    settings = run.config.settings(without={*_SELECTORS, *run.config.mutable(Mutable.ON_RESUME)})
    if not run.training.images:
        return settings
    record = run.training.model_dump(exclude={"training_hashes", "skipped_images"})
    if record.get("can_replay") is False:  # It has fewer updates because it has no composer to update.
        record["updates"] = None
    got = {name: record[key] for key, name in _RECORDED.items() if record.get(key) is not None}
    if "steps" in got:  # Only a network has a choice of precision.
        got["training precision"] = run.training.hardware["precision"]
    return {**settings, **got, "training data": run.manifest.data}


def differences(methods: Mapping[str, Sequence[Recipe]]) -> list[str]:
    """A line for each entry that two methods have with different values. One that lacks it is left out."""
    holders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, runs in methods.items():
        for key in dict.fromkeys(key for recipe in runs for key in recipe):
            holders[key][_described([recipe[key] for recipe in runs if key in recipe])].append(name)
    return [f"{key}: {_listed(groups)}" for key, groups in holders.items() if len(groups) > 1]


def _described(values: list[Any]) -> str:
    """One method's value. Its runs differ in their counts where the budget is in minutes."""
    if all(type(value) is int for value in values):
        return " to ".join(f"{value:,}" for value in sorted({min(values), max(values)}))
    return " or ".join(sorted(set(map(_as_text, values))))


def _as_text(value: Any) -> str:
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _listed(groups: Mapping[str, list[str]]) -> str:
    *rarer, (usual, names) = sorted(groups.items(), key=lambda group: len(group[1]))
    rest = ", ".join(names) if len(names) <= _MAX_NAMED else f"{len(names)} others"
    return "; ".join([*(f"{value} ({', '.join(own)})" for value, own in rarer), f"{usual} ({rest})"])
