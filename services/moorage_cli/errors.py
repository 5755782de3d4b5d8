"""Failures that are not the user's input, yet need no traceback to be understood."""

FAILED = 1  # The exit code for a CommandError.
BAD_INPUT = 2  # The exit code for a UserError or a bad flag.


class CommandError(Exception):
    """A command could not do its job. It prints the message as one line."""


class StartError(CommandError):
    """A child process did not become ready."""


class WaitTimeoutError(CommandError):
    """A condition did not come true in time."""
