"""The error that a person, not a programmer, has to fix."""


class UserError(Exception):
    """A bad flag, setting or file. The command prints the message as one line, with no traceback."""
