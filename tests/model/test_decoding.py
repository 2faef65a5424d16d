import pytest

from pilotfish.entry.cli.files import read_text
from pilotfish.lists.targets import read_target_list
from pilotfish.model.decoding import decode_request
from pilotfish.runtime.errors import InputError


@pytest.mark.parametrize(
    ("name", "encoding"), [("dostępny", "cp1250"), ("café", "cp1252"), ("чай", "cp1251")]
)
def test_a_code_page_is_refused_and_never_guessed(name, encoding):
    text = f"url,name\r\nhttps://a.test/,plain\r\nhttps://b.test/,{name}\r\n"
    assert read_target_list(text.encode(), "a.csv").targets[1].given["name"] == name
    listed = read_target_list(text.encode(encoding), "a.csv")
    assert not listed.targets and "from line 3; save it as UTF-8" in listed.problems[0]


def test_a_body_keeps_its_code_fences(tmp_path):
    (tmp_path / "body").write_text(text := "text=\n```python\nx\n```\n")
    assert read_text(str(tmp_path / "body"), "--body") == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_request_is_utf_8(encoding):
    assert decode_request('["café"]'.encode()) == ["café"]
    with pytest.raises(InputError, match="not UTF-8"):
        decode_request('["café"]'.encode(encoding))
