"""A function app as Flex Consumption runs it: a VM for each function, started when it first has work.

The VMs run Microsoft's Python runtime. This stands in for the .NET host, and knows nothing of Pilotfish.
"""

import json
import os
import re
import subprocess
import threading
import uuid
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

from azure.core.exceptions import ResourceNotFoundError
from azure.storage.queue import QueueClient

from tests.deploy.project import worker_python

POLL_SECONDS = 0.25
MESSAGE_LEASE_SECONDS = 600


class VmStopped(Exception):
    pass


class Vm:
    def __init__(self, folder, settings):
        python = Path(worker_python())
        (packages,) = python.parents[1].glob("lib/python*/site-packages")
        command = [python.resolve(), "-I", Path(__file__).with_name("worker.py"), packages]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, cwd=folder, env=settings, text=True, **pipes)
        self.logs, self.dropped_logs, self.failures, self.finished = [], [], [], 0
        self._lock, self._stopped = threading.Lock(), False
        self._started = Future()
        self._running = {"start": self._started}
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    @property
    def triggers(self):
        return self._started.result()["value"]

    def invoke(self, function, value, metadata):
        inputs = {self.triggers[function]["name"]: value}
        request = {"id": str(uuid.uuid4()), "function": function, "inputs": inputs, "metadata": metadata}
        with self._lock:
            if self._stopped:
                raise VmStopped
            reply = self._running[request["id"]] = Future()
            print(json.dumps(request), file=self._process.stdin, flush=True)
        return reply.result()

    def stop(self):
        with self._lock:
            self._stopped = True
            self._process.stdin.close()
        self._reader.join(30)
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()

    def _read(self):
        for message in map(json.loads, self._process.stdout):
            if "log" in message:  # the host keeps a record only while its invocation runs
                (self.logs if message["id"] in self._running else self.dropped_logs).append(message)
                continue
            self.finished += message["id"] != "start"
            self.failures += filter(None, [message.get("failure")])
            self._running.pop(message["id"]).set_result(message)
        with self._lock:
            if not self._stopped:
                self.failures.append("the worker process ended")
            self._stopped = True
        for reply in self._running.values():
            reply.set_exception(VmStopped())


class FlexApp:
    def __init__(self, folder, settings):
        self._folder, self._settings = folder, {"PATH": os.environ["PATH"], **settings}
        self._queue_settings = json.loads((folder / "host.json").read_bytes())["extensions"]["queues"]
        self._lock, self._stopped, self._threads = threading.Lock(), threading.Event(), []
        self.vms, self._queues = {}, []

    def start(self, *functions):
        """Start the listeners of the functions, or of all."""
        for name, trigger in self.vm("http").triggers.items():
            loop = {"timerTrigger": self._run_timer, "queueTrigger": self._listen}.get(trigger["type"])
            if loop and name in (functions or [name]):
                self._spawn(loop, name, trigger)

    def vm(self, group):
        with self._lock:
            if self._stopped.is_set():
                raise VmStopped
            if group not in self.vms:
                self.vms[group] = Vm(self._folder, self._settings)
            return self.vms[group]

    def request(self, method, route, body=b"", path=None, **query):
        """`route` is as it was declared, and `path` holds the values of its placeholders."""
        vm = self.vm("http")
        (function,) = (
            name
            for name, each in vm.triggers.items()
            if each.get("route") == route and method in each["methods"]
        )
        request = {
            "method": ("string", method),
            "url": ("string", f"https://app.test/api/{route}?{urlencode(query)}"),
            "headers": _strings({"host": "app.test", "content-type": "application/json"}),
            "query": _strings(query),
            "params": _strings(path or {}),
            "body": ("bytes", body.decode("latin-1")),
        }
        reply = vm.invoke(function, ("http", request), {})
        assert not reply["failure"], reply["failure"]
        response = reply["value"]
        return SimpleNamespace(
            status=int(response["status_code"]),
            headers=response["headers"],
            body=response["body"].encode("latin-1"),
        )

    def _run_timer(self, name, trigger):
        seconds = int(re.fullmatch(r"\*/(\d+)( \*){5}", self._resolve(trigger["schedule"]))[1])
        timer = json.dumps({"Schedule": {"AdjustForDST": True}, "ScheduleStatus": None, "IsPastDue": False})
        while True:
            self.vm(name).invoke(name, ("json", timer), {})
            self._stopped.wait(seconds)

    def _listen(self, name, trigger):
        queue = QueueClient.from_connection_string(
            self._settings[trigger["connection"]],
            self._resolve(trigger["queueName"]),
            api_version="2025-01-05",
        )
        self._queues.append(queue)
        running, batch = [], self._queue_settings["batchSize"]
        while not self._stopped.wait(POLL_SECONDS):
            running = [thread for thread in running if thread.is_alive()]
            if len(running) <= self._queue_settings["newBatchThreshold"]:
                with suppress(ResourceNotFoundError):  # the host never makes a queue
                    found = queue.receive_messages(
                        max_messages=batch, visibility_timeout=MESSAGE_LEASE_SECONDS
                    )
                    running += [self._spawn(self._handle, name, queue, message) for message in found]

    def _handle(self, name, queue, message):
        metadata = {
            "Id": ("string", message.id),
            "PopReceipt": ("string", message.pop_receipt),
            "DequeueCount": ("json", str(message.dequeue_count)),
            "InsertionTime": ("json", json.dumps(message.inserted_on.isoformat())),
            "ExpirationTime": ("json", json.dumps(message.expires_on.isoformat())),
            "NextVisibleTime": ("json", json.dumps(message.next_visible_on.isoformat())),
        }
        if not self.vm(name).invoke(name, ("string", message.content), metadata)["failure"]:
            queue.delete_message(message)

    def _resolve(self, text):
        return re.sub(r"%(\w+)%", lambda match: self._settings[match[1]], text)

    def _spawn(self, task, *arguments):
        def run():
            with suppress(VmStopped):
                task(*arguments)

        thread = threading.Thread(target=run)
        thread.start()
        self._threads.append(thread)
        return thread

    def stop(self):
        with self._lock:
            self._stopped.set()
        for vm in self.vms.values():
            vm.stop()
        for thread in self._threads:
            thread.join()
        for queue in self._queues:
            queue.close()


def _strings(values):
    return {name: ("string", str(value)) for name, value in values.items()}
