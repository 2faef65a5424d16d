import base64

import pytest

from pilotfish.model.messages import parse_message
from pilotfish.runtime.errors import InputError


@pytest.mark.parametrize("wrap", [bytes, base64.b64encode, base64.encodebytes])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://a.test/x\r\n", [("https://a.test/x", True, {})]),
        ("localhost/abc", [("http://localhost/abc", True, {})]),
        ("[::1]:81", [("http://[::1]:81/", True, {})]),
        ('"a.test"', [("https://a.test/", True, {})]),
        ('\ufeff{"url": "a.test"}', [("https://a.test/", False, {})]),
        (
            '["a.test", {"url": "b.test", "every": "5m"}]',
            [("https://a.test/", True, {}), ("https://b.test/", False, {"every": 300})],
        ),
    ],
)
def test_plain_and_base64_messages(wrap, text, expected):
    targets = parse_message(wrap(text.encode()))
    assert [(target.url.href, target.page_only, target.given) for target in targets] == expected


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b" ", "empty"),
        (b"[]", "from 1 to"),
        (b"nonsense", '"nonsense" is not an http'),
        (b'["a.test", {"url": "b.test", "dept": 1}]', 'item 2: unknown setting "dept"'),
        (b'{"url": "a.test", "url": "b.test"}', "given twice"),
        (b"{url: a.test}", "not valid JSON"),
        (b'{"url": "a.test/\\ud800"}', "control character"),
        pytest.param(b"[" * 60_000, "nested too deeply", id="deep"),
        pytest.param(b'{"depth": ' + b"9" * 9_000 + b"}", "number is too long", id="long"),
        (b"a.test/some/path\x00b", "not text"),
    ],
)
def test_a_bad_message_is_refused_whole(body, cause):
    with pytest.raises(InputError, match=cause):
        parse_message(body)


def test_lines_are_counted_with_the_blank_ones():
    with pytest.raises(InputError, match=r'^line 4: "htp://b.test/page" is not'):
        parse_message(b"\na.test\n\nhtp://b.test/page")
