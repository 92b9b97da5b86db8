"""What each name in a config stands for. Entries are import paths, so listing them loads nothing."""

from pkgutil import resolve_name
from typing import Any

from tirg.errors import TirgError, suggest


class Registry(dict[str, str]):
    """The choices of one config key."""

    def __init__(self, key: str, entries: dict[str, str]) -> None:
        super().__init__(entries)
        self.key = key

    def check(self, name: str) -> str:
        if name not in self:
            raise TirgError(f"{self.key}={name} is unknown. {suggest(name, self)}")
        return name

    def load(self, name: str) -> Any:
        return resolve_name(self[self.check(name)])


RETRIEVERS = Registry(
    "retriever",
    {
        "neural": "tirg.retrievers.neural:NeuralRetriever",
        "random": "tirg.retrievers.random:RandomRetriever",
    },
)

SECTIONS = {"neural": ("model", "loss", "train")}
"""The config sections that belong to one retriever."""

BENCHMARKS = Registry(
    "data.name",
    {
        "fashion200k": "tirg.data.fashion200k:Fashion200k",
        "mitstates": "tirg.data.mitstates:MitStates",
        "css": "tirg.data.css.official:Css",
        "css-generated": "tirg.data.css.generated:GeneratedCss",
    },
)

COMPOSERS = Registry(
    "model.composer",
    {
        "tirg": "tirg.models.composers.tirg:Tirg",
        "tirg-conv": "tirg.models.composers.tirg:TirgConv",
        "gate-only": "tirg.models.composers.tirg:GateOnly",
        "residual-only": "tirg.models.composers.tirg:ResidualOnly",
        "gate-only-conv": "tirg.models.composers.tirg:GateOnlyConv",
        "residual-only-conv": "tirg.models.composers.tirg:ResidualOnlyConv",
        "image-only": "tirg.models.composers.single:ImageOnly",
        "text-only": "tirg.models.composers.single:TextOnly",
        "concat": "tirg.models.composers.concat:Concat",
    },
)
