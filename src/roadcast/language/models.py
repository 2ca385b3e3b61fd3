"""Reading a sentence with a language model. The model writes a script as JSON; nothing that it writes is run."""

import logging
from collections.abc import Callable
from functools import partial

from roadcast.errors import InputError
from roadcast.language.answers import parse_answer, reading_of
from roadcast.language.prompt import Message, conversation, with_repair
from roadcast.language.reading import Reading, check_length

_log = logging.getLogger(__name__)


def model_reader(reader: str, model: str | None, device: str) -> Callable[[str], Reading]:
    """`reader` is a Hugging Face model's name or folder, or the URL of an endpoint that serves `model`."""
    if "://" in reader:
        from roadcast.language.endpoint import Endpoint

        return partial(read_with, Endpoint(reader, model).answer)
    if model is not None:
        raise InputError("a reader model applies only to an endpoint, whose URL starts with http:// or https://")
    from roadcast.language.local import LocalModel

    return partial(read_with, LocalModel(reader, device).answer)


def read_with(ask: Callable[[list[Message]], str], sentence: str) -> Reading:
    """An answer that is not valid goes back once, with the validator's message."""
    check_length(sentence)
    messages = conversation(sentence.strip())
    text = ask(messages)
    try:
        answer = parse_answer(text)
    except InputError as fault:
        _log.info("Asking the model to repair its script: %s", fault)
        text = ask(with_repair(messages, text, str(fault)))
        try:
            answer = parse_answer(text)
        except InputError as error:
            raise InputError(
                f"the model's script is not valid after a repair ({error}); reword the text or try a larger model"
            ) from error
    return reading_of(answer, sentence)
