import json

import pytest

from tests.support.waiting import wait_until


class Hook:
    def __init__(self, web):
        self._web = web
        self.url = web.url("hook", "/s3cret")
        web.route("hook", "/s3cret", "ok")

    @property
    def alerts(self):
        return [json.loads(hit.body) for hit in self._web.hits("hook")]

    @property
    def types(self):
        return [alert["type"] for alert in self.alerts]

    def wait_for(self, count):
        wait_until(lambda: len(self.alerts) >= count)
        return self.alerts[count - 1]


@pytest.fixture
def hook(web):
    return Hook(web)


@pytest.fixture
def check(rig, web):
    """Serves a reply at the watched URL, has it checked once, and waits until any alert is delivered."""

    def check(reply, **settings):
        web.route("a", "/", reply)
        rig.crawl(web.url("a"), every="1d", **settings)
        wait_until(lambda: not rig.app.registry.control().channels)

    return check


@pytest.fixture
def recheck(idle_rig, web):
    """As `check`, for a site that is already routed."""

    def recheck(**settings):
        idle_rig.crawl(web.url("a"), **{"every": "1d"} | settings)
        wait_until(lambda: not idle_rig.app.registry.control().channels)

    return recheck
