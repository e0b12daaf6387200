"""Failures that users are told about. Each message names the cause and, if it can, the remedy."""


class SteelyardError(Exception):
    """The work could not be finished."""


class UsageError(SteelyardError):
    """The input or the configuration is wrong."""


class NotFoundError(UsageError):
    """An id or a path names nothing."""


class TooLargeError(UsageError):
    """The input is past a stated limit."""


class ForbiddenError(UsageError):
    """The caller may not do this."""


class ConflictError(SteelyardError):
    """Something changed meanwhile, so nothing was written."""


class StoreUnavailableError(SteelyardError):
    """Redis cannot be started, reached or written to."""


class NoLanguageError(UsageError):
    """The caller has to say what language a paste is in."""
