"""How a part declares its options. Each field is one config key, and its docstring goes into the manual."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

from tirg.config.registry import Registry

type Several[T] = Annotated[tuple[T, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or ())]
type OneOrMore[T] = Annotated[Several[T], Field(min_length=1)]
Side = Annotated[int, Field(ge=16, le=2048)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
UserPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]
AbsolutePath = Annotated[UserPath, AfterValidator(Path.resolve)]


@dataclass(frozen=True)
class Key:
    """Annotates a field whose config key is not `SECTION.name`."""

    name: str


@dataclass(frozen=True)
class Requires:
    """Annotates a field, or a group of fields, that is read only if the other keys meet a condition."""

    condition: str
    holds: Callable[[Mapping[str, Any]], object]


@dataclass(frozen=True)
class Earlier:
    """Annotates a field whose default is new. A stored run that lacks the key was made with this value."""

    value: Any


class Mutable(Flag):
    """Annotates a field that may change once a run has begun. All other fields are fixed."""

    ON_RESUME = auto()
    AFTER_TRAINING = auto()
    CHANGES_RANKING = auto()
    ALWAYS = ON_RESUME | AFTER_TRAINING
    AT_QUERY_TIME = AFTER_TRAINING | CHANGES_RANKING


class Setting(NamedTuple):
    """One key with its value, as one part declares it."""

    key: str
    value: Any
    field: FieldInfo
    marks: list[Any]
    """The annotations of its field, and of the groups around it."""

    @property
    def when_absent(self) -> Any:
        """Its value in a stored run that lacks the key."""
        return next((mark.value for mark in self.marks if isinstance(mark, Earlier)), self.field.default)

    def unmet(self, values: Mapping[str, Any]) -> list[str]:
        return [m.condition for m in self.marks if isinstance(m, Requires) and not m.holds(values)]


class Options(BaseModel):
    """A field whose type is itself `Options` nests that group of keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )
    SECTION: ClassVar[str] = ""
    UNUSED: ClassVar[tuple[str, ...]] = ()
    """Inherited fields that this part does not read."""

    @classmethod
    def key_of(cls, name: str) -> str:
        keys = (mark.name for mark in cls.model_fields[name].metadata if isinstance(mark, Key))
        return next(keys, f"{cls.SECTION}.{name}".removeprefix("."))

    @classmethod
    def group_of(cls, name: str) -> type[Options] | None:
        kind = cls.model_fields[name].annotation
        return kind if isinstance(kind, type(Options)) and issubclass(kind, Options) else None

    def declared(self, *outer: Any) -> Iterator[Setting]:
        """Every key of this group and of the groups in it. Two parts may declare the same key."""
        for name, field in type(self).model_fields.items():
            marks = [*outer, *field.metadata]
            if group := self.group_of(name):
                yield from (getattr(self, name, None) or group.model_construct()).declared(*marks)
            elif name not in self.UNUSED and not field.exclude:
                yield Setting(self.key_of(name), getattr(self, name, None), field, marks)


class PartOptions(Options):
    """The options of a registered part. Its `name` selects the subclass that holds the rest."""

    REGISTRY: ClassVar[Registry]
    name: str

    def create(self, *arguments: Any) -> Any:
        """Build the part from any other arguments that it takes, and then these options."""
        return self.REGISTRY.load(self.name)(*arguments, self)
