import selectors
import threading

from tests.fetch.curl.helpers import client_with, eventually, raw
from tests.support.web import Reply


def test_connection_is_kept_alive(secure_web, client):
    assert [client.get(secure_web.url("a")).body for _ in range(3)] == [b"secret"] * 3
    assert secure_web.accepted == 1


def test_connection_closed_while_idle_is_replaced(web, client):
    client.get(web.url("a"))
    web.drop_connections()
    assert client.get(web.url("a")).body == b"hello"
    assert (web.accepted, len(web.log)) == (2, 2)


def test_connection_closed_on_reuse_is_retried_with_permission(web, client):
    replies = iter(["one", raw(b""), "two"])
    web.route("a", "/", lambda _: next(replies))
    client.get(web.url("a"))
    asked = []
    assert client.get(web.url("a"), before_send=lambda: not asked.append(1)).body == b"two"
    assert len(asked) == 2


def test_64_requests_to_a_host_run_at_once_and_keep_their_connections(web, client):
    everyone = threading.Barrier(64, timeout=20)

    def when_all_have_come(hit):
        everyone.wait()
        return hit.path

    web.route("a", "*", when_all_have_come)
    paths = [f"/{number}" for number in range(128)]
    for wave in (paths[:64], paths[64:]):
        replies = [client.start(web.url("a", path)) for path in wave]
        assert [reply.result(30).body.decode() for reply in replies] == wave
    assert web.accepted == 64


def test_pool_is_bounded_over_all_hosts(web):
    web.route("*", "*", Reply(delay=0.02))
    with client_with(connections=3) as client:
        replies = [client.start(web.url(f"h{number}")) for number in range(24)]
        assert {reply.result(30).status for reply in replies} == {200}
        eventually(lambda: web.open_connections == 3)
    assert max(sum(other.started <= hit.started < other.ended for other in web.log) for hit in web.log) <= 3


def test_idle_connections_end_by_themselves(web):
    with client_with(idle_seconds=0.1) as client:
        for _ in range(2):
            client.get(web.url("a"))
            eventually(lambda: web.open_connections == 0)


def test_close_lets_go_of_everything_and_the_downloader_still_works(web, client):
    before = set(threading.enumerate())
    web.route("b", "/", Reply("<p>slow" * 50_000, headers={"Content-Encoding": "br"}, delay=0.2))
    client.get(web.url("b"))
    client.run(client.downloader.close()).result()
    eventually(lambda: web.open_connections == 0 and set(threading.enumerate()) <= before)
    late = client.start(web.url("b"))
    eventually(lambda: len(web.log) == 2)
    client.run(client.downloader.close()).result()
    assert late.result(30).body == b"<p>slow" * 50_000
    eventually(lambda: web.open_connections == 0)


def test_selector_that_the_loop_cannot_watch_is_polled(secure_web, client, monkeypatch):
    monkeypatch.setattr(selectors, "DefaultSelector", selectors.SelectSelector)  # as on Windows
    secure_web.route("a", "/", Reply("late", delay=0.05))
    assert [client.get(secure_web.url("a")).body for _ in range(2)] == [b"late"] * 2
