"""Reports each model call to whoever in this process has asked. No prompt or reply is included."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class ModelCall:
    provider: str
    model: str
    role: str
    started_ns: int = field(default_factory=time.time_ns)
    ended_ns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    error: str | None = None  # the name of the exception

    @property
    def seconds(self) -> float:
        return (self.ended_ns - self.started_ns) / 1e9

    def record_usage(self, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens


_observers: list[Callable[[ModelCall], None]] = []


def observe_model_calls(observer: Callable[[ModelCall], None]) -> None:
    _observers.append(observer)


@contextmanager
def model_span(provider: str, model: str, role: str) -> Iterator[ModelCall]:
    call = ModelCall(provider, model, role)
    try:
        yield call
    except BaseException as error:
        call.error = type(error).__name__
        raise
    finally:
        call.ended_ns = time.time_ns()
        for observer in _observers:
            observer(call)
