import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilotfish.runtime.retry_after import retry_after_seconds
from tests.fetch.curl.helpers import SEEDED
from tests.support.web import Reply

NOW = 784111717.0  # Sun, 06 Nov 1994 08:48:37 GMT
IN_A_MINUTE = "Sun, 06 Nov 1994 08:49:37 GMT"


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("0.5", 1),
        (["30", "120"], 120),
        ("9999999999", 86_400),
        pytest.param("9" * 5000, 86_400, id="5,000 digits"),
        (IN_A_MINUTE, 60),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 60),
        ("Sun Nov  6 08:49:37 1994", 60),
        ("Sun, 06 Nov 1994 10:49:37 +0200", 60),
        ("Sat, 05 Nov 1994 08:49:37 GMT", 0),
        *((junk, None) for junk in (None, "", "1m0s", "-5", "nan", "²", "Sun, 99 Nov 1994 08:49:37 GMT")),
    ],
)
def test_forms(web, client, value, seconds):
    web.route("a", "/", Reply(status=429, headers={"Retry-After": value}))
    assert retry_after_seconds(client.get(web.url("a")).headers.get("retry-after"), NOW) == seconds


def test_date_is_measured_on_the_servers_clock():
    assert retry_after_seconds(IN_A_MINUTE, NOW + 9999, "Sun, 06 Nov 1994 08:49:07 GMT") == 30
    assert retry_after_seconds(IN_A_MINUTE, NOW, "junk") == 60


WORD = st.sampled_from(["", ",", ":", "-", "1.2.3.4", "0:0:" + "9" * 99, "9" * 30, "+99999"]) | st.text(
    max_size=4
)
DATE_LIKE = st.tuples(*(st.just(word) | WORD for word in IN_A_MINUTE.split())).map(" ".join)


@SEEDED
@given(DATE_LIKE | st.text(), DATE_LIKE | st.none())
def test_any_text_gives_a_bounded_wait_or_none(value, date):
    seconds = retry_after_seconds(value, NOW, date)
    assert seconds is None or 0 <= seconds <= 86_400
