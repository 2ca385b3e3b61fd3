"""The error that marks a mistake in what the user gave."""


class InputError(ValueError):
    """Bad input. The message names the cause; the command line prints it alone and exits with status 2."""
