"""Running coroutines together, and from blocking code."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import cache
from typing import Any

_POLL_INTERVAL_SECONDS = 0.1


async def gather_or_cancel[Result](awaitables: Iterable[Awaitable[Result]]) -> list[Result]:
    """Await all at once and return their results in order. The first error cancels the others, and is raised."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():  # a second cancellation would interrupt its clean-up
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@cache
def _start_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="foldline", daemon=True).start()
    return loop


def run_blocking[Result](coroutine: Coroutine[Any, Any, Result], on_poll: Callable[[], None] = lambda: None) -> Result:
    """Run `coroutine` on Foldline's own event loop, so that the caller may be inside another one, as in Jupyter.

    `on_poll` is called in the calling thread ten times a second. An interrupt cancels the coroutine, and is raised
    once the coroutine has cleaned up.
    """
    loop, has_ended, tasks = _start_event_loop(), threading.Event(), list[asyncio.Task[Result]]()

    def start_task() -> None:
        tasks.append(loop.create_task(coroutine))
        tasks[0].add_done_callback(lambda _: has_ended.set())

    loop.call_soon_threadsafe(start_task)
    try:
        while not has_ended.wait(_POLL_INTERVAL_SECONDS):
            on_poll()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        has_ended.wait()
        raise
    on_poll()
    return tasks[0].result()
