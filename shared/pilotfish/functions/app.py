"""The function app: its triggers parse, call one function and return."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import azure.functions as func

from pilotfish.engine.fleet import Fleet
from pilotfish.functions import messages
from pilotfish.functions.http import http_functions
from pilotfish.functions.runtime import Runtime
from pilotfish.pilot.poison import sweep_when_due
from pilotfish.pilot.tick import tick
from pilotfish.runtime import logs
from pilotfish.state.crawl_messages import ALERTS_QUEUE, TARGETS_QUEUE, crawl_queue
from pilotfish.storage.azure.connection import MAIN_SETTING

_CRAWL_QUEUE = crawl_queue("%PILOTFISH_INSTANCE%")


def build_app(runtime: Runtime | None = None) -> func.FunctionApp:
    logs.quiet_libraries()
    runtime = runtime or Runtime()
    app = func.FunctionApp(http_auth_level=func.AuthLevel.FUNCTION)
    app.register_functions(_background_functions(runtime))
    app.register_functions(http_functions(runtime))
    return app


@contextmanager
def _invocation(runtime: Runtime) -> Iterator[Fleet]:
    fleet = runtime.fleet
    with fleet.meter.busy():
        yield fleet
    runtime.report_usage()


def _background_functions(runtime: Runtime) -> func.Blueprint:
    functions = func.Blueprint()  # type: ignore[no-untyped-call]

    # Without the monitor, a tick costs no blob write, and a missed one is not made up.
    @functions.timer_trigger("timer", "%PILOTFISH_SCHEDULE%", use_monitor=False)
    def pilot(timer: func.TimerRequest) -> None:
        with _invocation(runtime) as fleet:
            fired_at = time.time()
            control = tick(fleet)
            sweep_when_due(fleet, fired_at)
            if control is not None:
                runtime.collector.step(control.collector)

    @functions.queue_trigger("msg", _CRAWL_QUEUE, MAIN_SETTING)
    def crawl(msg: func.QueueMessage) -> None:
        with _invocation(runtime) as fleet:
            if message := messages.crawl_message_in(fleet, msg):
                runtime.crawler.handle(message)

    @functions.queue_trigger("msg", TARGETS_QUEUE, MAIN_SETTING)
    def intake(msg: func.QueueMessage) -> None:
        with _invocation(runtime) as fleet:
            messages.take_in(fleet, msg)

    @functions.queue_trigger("msg", ALERTS_QUEUE, MAIN_SETTING)
    def deliver(msg: func.QueueMessage) -> None:
        with _invocation(runtime) as fleet:
            messages.deliver(fleet, runtime.turns, msg)

    return functions
