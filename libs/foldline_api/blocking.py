"""Blocking forms of asyncio methods, for objects whose coroutines never suspend."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate


def _run_to_completion[Result](coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise RuntimeError("a blocking call waited for an event loop")


def make_blocking_method[**Parameters, Result](
    method: Callable[Concatenate[Any, Parameters], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate[Any, Parameters], Result]:
    """Return a method that calls the coroutine function `method` on its object's `_inner`."""

    @wraps(method)
    def call_method(self: Any, /, *arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        return _run_to_completion(method(self._inner, *arguments, **options))

    return call_method


def make_blocking_generator[**Parameters, Result](
    method: Callable[Concatenate[Any, Parameters], AsyncGenerator[Result]],
) -> Callable[Concatenate[Any, Parameters], Iterator[Result]]:
    """Return a generator method that iterates over the asynchronous generator `method` of its object's `_inner`."""

    @wraps(method)
    def iterate_items(self: Any, /, *arguments: Parameters.args, **options: Parameters.kwargs) -> Iterator[Result]:
        items = method(self._inner, *arguments, **options)
        try:
            while True:
                yield _run_to_completion(anext(items))
        except StopAsyncIteration:
            return
        finally:
            _run_to_completion(items.aclose())

    return iterate_items
