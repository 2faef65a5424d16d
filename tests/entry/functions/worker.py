"""One VM of a function app: Microsoft's Python runtime, with JSON lines in place of its gRPC channel.

It runs in the app's folder, on Python 3.13. Its argument is the folder of the installed packages,
which in Azure too are only on the worker's `sys.path`, and not its interpreter's own.
"""

import asyncio
import json
import logging
import os
import sys
import threading
from types import SimpleNamespace

SYSTEM_LOGGERS = ("azure_functions_runtime", "azure.functions")


class Message(SimpleNamespace):
    """Stands in for each protobuf class, and for the constants that the runtime reads on them."""

    Failure, Success = 0, 1
    out, inout = 1, 2


class Protos:
    def __getattr__(self, name):
        return Message


class Channel(logging.Handler):
    """Log records share it with the results, so the host sees which came first."""

    def __init__(self, invocation_id):
        super().__init__()
        self.requests, self._replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._invocation_id, self._sending = invocation_id, threading.Lock()

    def send(self, **message):
        with self._sending:
            print(json.dumps(message), file=self._replies, flush=True)

    def emit(self, record):
        if not record.name.startswith(SYSTEM_LOGGERS):
            self.send(id=self._invocation_id.get(), log=self.format(record), level=record.levelname)


def to_datum(typed):
    from azure_functions_runtime.bindings.datumdef import Datum

    if isinstance(typed, dict):
        return {name: to_datum(each) for name, each in typed.items()}
    kind, value = typed
    if kind == "http":
        return Datum(to_datum(value), kind)
    return Datum(value.encode("latin-1") if kind == "bytes" else value, kind)


def from_datum(datum):
    value = getattr(datum, "value", datum)
    if isinstance(value, dict):
        return {name: from_datum(each) for name, each in value.items()}
    return value.decode("latin-1") if isinstance(value, bytes) else value


async def serve():
    import azure_functions_runtime as runtime
    from azure_functions_runtime.native_invocation import invocation_request_native

    channel = Channel(runtime.invocation_id_cv)
    logging.basicConfig(level=logging.INFO, handlers=[channel], format="%(message)s")
    runtime.start_threadpool_executor()
    init = Message(worker_init_request=Message(capabilities={}, function_app_directory=os.getcwd()))
    started = await runtime.worker_init_request(Message(request=init, properties={"protos": Protos()}))
    assert started.result.status == Message.Success, started.result.exception
    listed = (await runtime.functions_metadata_request(None)).function_metadata_results
    ids = {each.name: each.function_id for each in listed}
    channel.send(id="start", value={each.name: json.loads(each.raw_bindings[0]) for each in listed})

    async def invoke(id, function, inputs, metadata):
        _, value, _, _, failure = await invocation_request_native(
            id, ids[function], list(to_datum(inputs).items()), to_datum(metadata)
        )
        channel.send(id=id, value=from_datum(value), failure=failure)

    async with asyncio.TaskGroup() as invocations:
        while line := await asyncio.to_thread(channel.requests.readline):
            invocations.create_task(invoke(**json.loads(line)))
        os._exit(0)  # Azure, too, stops a VM without a word to the app


if __name__ == "__main__":
    sys.path += [sys.argv[1], os.getcwd()]
    asyncio.run(serve())
