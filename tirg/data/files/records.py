"""Reads a data set's JSON file into validated records."""

from pathlib import Path

from pydantic import TypeAdapter

from tirg.core.errors import validating
from tirg.data.files.text import read_text


def read_records[T](file: Path, schema: type[T]) -> T:
    with validating(file):
        return TypeAdapter(schema).validate_json(read_text(file))
