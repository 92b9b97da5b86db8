"""The one kind of error that is the user's to fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class TirgError(Exception):
    """A mistake in a command, a config or the data. The message names the cause and the cure."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them where none is near."""
    choices = sorted(known)
    spelt = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), spelt, n=1):
        return f"Did you mean {spelt[nearest[0]]}?"
    return f"Choose from: {', '.join(choices)}."
