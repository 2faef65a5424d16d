import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilotfish.lists.proxies import read_proxy_list
from pilotfish.model.proxy import Proxy
from pilotfish.urls.guard import Guard
from tests.fetch.curl.helpers import client_with
from tests.support.proxy import HttpProxy
from tests.support.web import Web


def read(text, encoding="utf-8"):
    found = read_proxy_list(text.encode(encoding), "p.txt")
    assert found.problems == []
    return found.proxies


@pytest.mark.parametrize(
    ("line", "url"),
    [
        ("proxy.test:8080:u:p@s#s:1", "http://u:p%40s%23s%3A1@proxy.test:8080"),
        ("u:p@s#s:1@proxy.test:8080", "http://u:p%40s%23s%3A1@proxy.test:8080"),
        ("Proxy.test:8080  # Berlin", "http://proxy.test:8080"),
        ("u:a # b@proxy.test:8080", "http://u:a%20%23%20b@proxy.test:8080"),
        ("u:100%41@proxy.test:1", "http://u:100%2541@proxy.test:1"),
        ("SOCKS5H://u:p%40@[::1]:1080/", "socks5h://u:p%40@[::1]:1080"),
        ("socks5://10.0.0.1:1080:u:p", "socks5://u:p@10.0.0.1:1080"),
        ("https://u:p@proxy.test", "https://u:p@proxy.test:443"),
        ("u:1234:10.0.0.1:80", "http://u:1234@10.0.0.1:80"),
        ("10.0.0.1:80@u:p", "http://u:p@10.0.0.1:80"),
        ("10.0.0.1,80,u,p", "http://u:p@10.0.0.1:80"),
        ("10.0.0.1\t80", "http://10.0.0.1:80"),
    ],
)
def test_line_forms(line, url):
    assert [proxy.url for proxy in read(line)] == [url]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("ab1:@#%/?\\\"',;é[]=", min_size=1, max_size=12))
def test_any_password_survives(password):
    proxy = Proxy("http", "proxy.test", 80, "ann", password)
    for line in (proxy.url, f"proxy.test:80:ann:{password}", f"ann:{password}@proxy.test:80"):
        assert read(line) == [proxy]


@pytest.mark.parametrize(
    "text",
    [
        "My proxies\r\n\r\n# Berlin\r\n p.test:80:ann:a,b limit=2\r\np.test:80:ann:a,b\r\n",
        "Export\nProxy Address,Port,Username,Password,Country,Type,Limit\n"
        'p.test,80,ann,"a,b",DE,residential,2',
        "ip;host;port;login;pass;max connections\n10.0.0.9;p.test;80;ann;a,b;2",
        'proxy,limit\n"ann:a,b@p.test:80",2',
        '[{"host": "p.test", "port": 80, "user": "ann", "password": "a,b", "limit": 2}]',
    ],
)
def test_vendor_files(text):
    assert read(text) == read(text, "utf-16") == [Proxy("http", "p.test", 80, "ann", "a,b", 2)]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# none\n", "p.txt: there are no proxies in it"),
        ("p.test:80\np.test:99999:u:t0ken", "p.txt line 2: the port must be"),
        ("u:t0ken@p.test", "line 1: expected host:port"),
        ("p.test:80:t0ken", "line 1: expected host:port"),
        ("socks4://u:t0ken@p.test:80", "line 1: the scheme must be"),
        ("300.1.1.1:80:u:t0ken", "line 1: the host is not"),
        ("p.test:80:u:t0ken limit=0", "line 1: the limit must be"),
        ("host,port,user,password\np.test,80,u,t0ken,more", "line 2: more cells"),
        ("host,port,limt\np.test,80,2", 'line 1: unknown column "limt"; did you mean "limit"?'),
    ],
)
def test_problems_name_the_line_and_no_password(text, problem):
    [found] = read_proxy_list(text.encode(), "p.txt").problems
    assert problem in found and "t0ken" not in found


def test_identity_and_secrecy():
    proxy = Proxy("http", "p.test", 80, "ann", "t0ken")
    assert proxy.id == Proxy("http", "p.test", 80, "ann", "t0ken", limit=2).id
    assert proxy.id != Proxy("http", "p.test", 80, "ann", "other").id
    assert "t0ken" not in repr(proxy) + proxy.label + Proxy("http", "p.test", 80, "t0ken").label


def test_a_vendor_line_logs_in_to_a_proxy():
    guard = Guard(trusted_hosts=frozenset({"127.0.0.1", "a.localhost"}))
    with Web() as web, HttpProxy(credentials=("u", "p@s#s:1")) as server:
        web.route("a", "/", "hello")
        [proxy] = read(f"127.0.0.1:{server.port}:u:p@s#s:1")
        with client_with() as client:
            response = client.get(web.url("a"), guard=guard, proxy=proxy)
    assert (response.body, web.log[0].headers["via"]) == (b"hello", "p1")


@pytest.mark.parametrize(
    "text",
    [
        "a.test:8080:u:p tier=2 limit=5",
        "http://u:p@a.test:8080 limit = 5, TIER=2",
        "host,port,user,password,limit,tier\na.test,8080,u,p,5,2",
        '[{"proxy": "u:p@a.test:8080", "limit": 5, "tier": 2}]',
    ],
)
def test_a_tier_is_read_beside_a_limit(text):
    listed = read_proxy_list(text.encode(), "proxies.txt")
    assert [(each.password, each.limit, each.tier) for each in listed.proxies] == [("p", 5, 2)]
    assert read_proxy_list(b"a.test:8080 tier=cheap", "p.txt").problems == [
        "p.txt line 1: the tier must be a whole number from 1 to 9"
    ]


def test_a_vendors_named_tier_is_passed_over():
    listed = read_proxy_list(b"host,port,tier\na.test,8080,Premium", "proxies.csv")
    assert ([each.tier for each in listed.proxies], listed.problems) == ([1], [])
