"""Peers live in child processes, where a crash, a hang or a missing package costs nothing else.

A child makes one object and then calls its methods for the parent. Several can get ready side by
side, and then be timed one by one while the others sleep.
"""

import multiprocessing
import os
import pkgutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from timing import Failure

# Calls a method by its name. Without one, it only waits until the object is made.
Call = Callable[..., Any]

ANSWER_SECONDS = 300
LOG_CHARACTERS = 6000


def serve(pipe: Connection, log: str, maker: str, *arguments: Any) -> None:
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, sys.stdout.fileno())
    os.dup2(descriptor, sys.stderr.fileno())
    try:
        served = pkgutil.resolve_name(maker)(*arguments)
        while True:
            method, values = pipe.recv()
            pipe.send(getattr(served, method)(*values) if method else None)
    except Exception as error:
        traceback.print_exc()
        cause = str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
        pipe.send(Failure(cause))
        while True:  # To end with a question unread would lose the answer.
            pipe.recv()
    finally:
        os._exit(1)  # Drivers may hang while they shut down.


@contextmanager
def child(maker: str, *arguments: Any) -> Iterator[Call]:
    """`maker` names a class or a function as "module:name", which only the child imports."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with tempfile.NamedTemporaryFile("r", errors="replace") as log, ours:
        process = context.Process(target=serve, args=(theirs, log.name, maker, *arguments))
        process.start()
        theirs.close()
        failure = None

        def ask(method: str, values: tuple[Any, ...]) -> Any:
            try:
                ours.send((method, values))
                if ours.poll(ANSWER_SECONDS):
                    return ours.recv()
                process.kill()
                return Failure(f"no answer in {ANSWER_SECONDS} s")
            except (EOFError, ConnectionError):
                process.join()
                return Failure(f"ended with status {process.exitcode}")

        def call(method: str = "", *values: Any) -> Any:
            nonlocal failure
            answer = failure or ask(method, values)
            if not isinstance(answer, Failure):
                return answer
            if not failure:
                answer.log = log.read()[-LOG_CHARACTERS:]
            failure = answer
            raise failure

        try:
            yield call
        finally:
            process.kill()
            process.join()
