"""Reads a data set's JSON file into checked records."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from tirg.data.text_files import read_text
from tirg.errors import TirgError

T = TypeVar("T")


def read_records(file: Path, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_json(read_text(file))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise TirgError(f"{file}{where and f', {where}'}: {problem['msg']}.") from None
