"""Lets a command do a flow's first steps ahead of it, although a flow's parameters are plain values."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

_results: ContextVar[dict[Hashable, Any]] = ContextVar("results")


@contextmanager
def remembering() -> Iterator[None]:
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def once(function: Callable[P, T]) -> Callable[P, T]:
    """Inside `remembering`, a repeated call gives the first one's result. Outside, every call runs."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        results, key = _results.get({}), (function, arguments, *keywords.items())
        if key not in results:
            results[key] = function(*arguments, **keywords)
        return cast(T, results[key])

    return call
