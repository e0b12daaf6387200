"""How asking a model can fail."""

from pydantic import BaseModel

from steelyard.domain.errors import SteelyardError


class ModelError(SteelyardError):
    """The model gave no whole answer to this prompt."""

    usable: BaseModel | None = None  # the part that it did give


class TooLongError(ModelError):
    """The prompt did not fit, or the reply was cut off. Only a smaller request can succeed."""


class ModelUnusableError(ModelError):
    """No prompt can succeed, so no more are sent."""


class RequestRejectedError(ModelError):
    """The server did not accept the request's form. A plainer one may pass."""


class TemporaryError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitedError(TemporaryError):
    """The server asks for fewer calls."""


class TimedOutError(TemporaryError):
    """The server took the request and never finished its reply."""


class UnreachableError(TemporaryError):
    """Nothing answers at the address."""
