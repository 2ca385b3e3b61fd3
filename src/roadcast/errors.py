"""The error that marks a mistake in what the user gave."""

import importlib.util


class InputError(ValueError):
    """Bad input. The message names the cause; the command line prints it alone and exits with status 2."""


def first_line(error: object) -> str:
    """Of a library's error, to quote in a message of ours."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def require_extra(module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise InputError(f"this needs {module}: install roadcast with its extra, as in pip install '.[{extra}]'")
