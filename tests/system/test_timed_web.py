import sys
import time
from http.client import HTTPConnection

import pytest

from tests.support.waiting import wait_until
from tests.system.timed_web import TimedWeb

LATE = 0.2


class SlowToWake(TimedWeb):
    def _await_request(self, sock):
        time.sleep(LATE)
        super()._await_request(sock)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's timestamps")
def test_a_request_is_timed_by_its_arrival_however_late_it_is_read():
    with SlowToWake() as web:
        connection = HTTPConnection("127.0.0.1", web.port)

        def is_timed_by_arrival():
            before = time.time()
            connection.request("GET", "/")
            after = time.time()
            connection.getresponse().read()
            return before <= web.log[-1].started < after + LATE / 2

        wait_until(is_timed_by_arrival, 5)  # the kernel starts stamping a moment after it is asked to
        connection.close()
