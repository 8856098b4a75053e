"""Worker processes that stay loaded between tasks. An all-atom engine holds the GIL, and can crash or need stopping.

A worker has no store of its own. While it runs a request, it asks its parent to read and write artifacts.
"""

import asyncio
import json
import logging
import os
import socket
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from foldline import errors
from foldline.core.artifacts import Artifact, ArtifactStore
from foldline.core.value import Value
from foldline.errors import FoldlineError, WorkerLostError
from foldline.pipeline.executor import OPERATIONS

_logger = logging.getLogger(__name__)


class MessageChannel:
    """One end of a socket that carries messages of a kind and a payload. Nothing is pickled."""

    def __init__(self, file_descriptor: int) -> None:
        self._connection = Connection(file_descriptor)

    def send_message(self, kind: str, payload: bytes = b"") -> None:
        """Send one message."""
        self._connection.send_bytes(kind.encode())
        self._connection.send_bytes(payload)

    def receive_message(self) -> tuple[str, bytes]:
        """Wait for one message. Raise EOFError if the other process has ended."""
        return self._connection.recv_bytes().decode(), self._connection.recv_bytes()


class _RelaxProcess:
    """Unlike a worker of ProcessPoolExecutor, it can be stopped during a task, and needs no `__main__` guard."""

    def __init__(self, engine: str, store: ArtifactStore) -> None:
        self.engine, self._store, self._thread = engine, store, ThreadPoolExecutor(1)
        own_end, worker_end = socket.socketpair()
        with worker_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.relax_worker", engine, str(worker_end.fileno())],
                # One core for each model. More threads would also change the rounding.
                env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                stdin=subprocess.PIPE,  # the worker exits when this closes
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[worker_end.fileno()],
                process_group=0,  # on Ctrl-C the parent decides when it stops
            )
        self._channel = MessageChannel(own_end.detach())

    def submit_message(self, kind: str, payload: bytes = b"") -> Future[bytes]:
        return self._thread.submit(self._exchange_messages, kind, payload)

    def _exchange_messages(self, kind: str, payload: bytes) -> bytes:
        store_error: Exception | None = None
        while True:
            try:
                self._channel.send_message(kind, payload)
                kind, payload = self._channel.receive_message()
            except EOFError, OSError:
                self.stop_process()
                raise WorkerLostError("the relax worker died; it may have run out of memory") from None
            if kind == "response":
                return payload
            if kind == "error":
                class_name, message, traceback = json.loads(payload)
                if traceback:
                    _logger.info("the relax worker failed:\n%s", traceback)
                raise store_error or getattr(errors, class_name, FoldlineError)(message)
            try:
                if kind == "read":
                    payload = self._store.read_artifact(Artifact(payload.decode()))
                else:
                    payload = self._store.write_artifact(payload).sha256.encode()
            except (FoldlineError, OSError) as error:
                kind, payload, store_error = "error", b"", error

    def stop_process(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin
        self.process.stdin.close()


class RelaxPool:
    """Up to `size` processes, each of which runs one request at a time."""

    def __init__(self, size: int, store: ArtifactStore) -> None:
        self.size, self._store = size, store
        self._processes: dict[int, _RelaxProcess] = {}
        self._engine_loading: Future[bytes] | None = None
        # Last in, first out: a second process starts only when two tasks overlap.
        self._idle_slots = asyncio.LifoQueue[int]()
        for slot in reversed(range(size)):
            self._idle_slots.put_nowait(slot)

    def _get_process(self, slot: int, engine: str) -> _RelaxProcess:
        # A process holds one engine: each takes its own memory, and Rosetta's options cannot be set twice.
        if slot in self._processes and self._processes[slot].engine != engine:
            self._processes[slot].stop_process()
        if slot not in self._processes or self._processes[slot].process.poll() is not None:
            self._processes[slot] = _RelaxProcess(engine, self._store)
        return self._processes[slot]

    def start_engine(self, engine: str) -> None:
        """Start the first process in the background, unless one was started before."""
        if not self._processes:
            self._engine_loading = self._get_process(0, engine).submit_message("load")

    async def wait_for_engine(self) -> None:
        """Wait until the process of `start_engine`, if any, is ready."""
        if self._engine_loading:
            await asyncio.shield(asyncio.wrap_future(self._engine_loading))

    async def run_request(self, request: Value, engine: str) -> Any:
        """Run an all-atom operation in a worker. Cancelling the call kills the worker."""
        with suppress(FoldlineError):  # a dead process is replaced, and any other error recurs below
            await self.wait_for_engine()
        operation, slot = OPERATIONS[type(request)], await self._idle_slots.get()
        try:
            process = self._get_process(slot, engine)
            reply = process.submit_message(operation.name, request.model_dump_json().encode())
            return operation.response_type.model_validate_json(await asyncio.wrap_future(reply))
        except asyncio.CancelledError:
            process.stop_process()
            raise
        finally:
            self._idle_slots.put_nowait(slot)

    def close(self) -> None:
        """Kill every process."""
        for process in self._processes.values():
            process.stop_process()
