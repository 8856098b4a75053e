"""Errors whose message is written for the user."""


class FoldlineError(Exception):
    """An expected failure, with a one-line message."""


class InputError(FoldlineError):
    """An invalid file, sequence or setting."""


class SetupError(FoldlineError):
    """A missing part of the installation, such as a network or an engine."""


class NotFoundError(FoldlineError):
    """A job, file or artifact that does not exist."""


class TooLargeError(InputError):
    """A message or upload that exceeds the server's limit."""


class BusyError(FoldlineError):
    """The server's queue is full. The same job may be accepted later."""


class AccessError(FoldlineError):
    """The server's token is missing or wrong."""


class WorkerLostError(FoldlineError):
    """A process died while it ran a task. The task may or may not be the cause."""
