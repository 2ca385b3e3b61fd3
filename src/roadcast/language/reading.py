"""What a reader makes of a sentence."""

from typing import NamedTuple

from roadcast.errors import InputError
from roadcast.traffic.script import Script

MAX_CHARACTERS = 4000


class ReaderError(InputError):
    """The reader failed, whatever the sentence."""


class Reading(NamedTuple):
    script: Script
    unused: list[str]
    """The parts of the sentence that had no effect."""


def check_length(sentence: str) -> None:
    if not sentence.strip():
        raise InputError("the sentence is empty")
    if len(sentence) > MAX_CHARACTERS:
        raise InputError(f"the text has {len(sentence)} characters; the limit is {MAX_CHARACTERS}")
