"""What steps type is in no picture: two that differ only in that are the same."""

import pytest

from pilotfish.model.validate import validate_target
from tests.fetch.browser.conftest import Renders

SECRET = "${PILOTFISH_SECRET_CODE}"
STYLE = "<style>* { caret-color: transparent; outline: none } #rich { border: 1px solid }</style>"
REPEATS = f"""{STYLE}<input id=code><input id=copy><input id=hint><p id=echo></p><p id=split></p>
<p id=late></p><select id=menu><option></select><div id=host></div>
<iframe id=frame srcdoc="<p>"></iframe><script>
const root = host.attachShadow({{mode: "closed"}});
code.oninput = () => {{
  const text = copy.value = hint.placeholder = menu.options[0].text = root.textContent = code.value;
  echo.textContent = frame.contentDocument.body.textContent = "For " + text.toUpperCase();
  split.innerHTML = `<b>${{text.slice(0, 2)}}</b>${{text.slice(2)}}`;
}};
setInterval(() => late.textContent = code.value, 5);
</script>"""


@pytest.fixture(scope="module")
def renders():
    with Renders() as made:
        yield made


def picture(renders, web, page, *steps):
    web.route("a", "/", page)
    steps = validate_target({"url": "a.test", "steps": steps}).given["steps"]
    reply = renders(web.url("a"), steps=steps, screenshot=True)
    assert reply.screenshot.startswith(b"\xff\xd8")
    return reply.screenshot


def test_a_secret_is_hidden_wherever_the_page_repeats_it(renders, web):
    pictures = []
    for secret, page in (("wombat", REPEATS), ("iguana", REPEATS), ("iguana", REPEATS.replace("For", "To"))):
        renders.environ["PILOTFISH_SECRET_CODE"] = secret
        pictures.append(picture(renders, web, page, {"fill": "#code", "value": SECRET}))
    assert pictures[0] == pictures[1] != pictures[2]


def test_a_written_value_is_hidden_in_its_field_and_a_pin_everywhere(renders, web):
    web.route("b", "/", STYLE + "<input id=theirs>")
    page = f"""{STYLE}<input id=short oninput="copy.value = value"><input id=copy><input id=day type=date>
    <div id=rich contenteditable></div><input id=pin oninput="echo.textContent = value"><p id=echo></p>
    <p>20</p><iframe src="{web.url("b")}"></iframe>"""
    fields = ("#short", "#day", "#rich", "#theirs", "#pin")
    first, second = (
        picture(renders, web, page, *({"fill": f, "value": v} for f, v in zip(fields, values, strict=True)))
        for values in (("ab", "2030-01-31", "one", "ash", "1234"), ("xy", "2041-12-25", "two", "elm", "9876"))
    )
    assert first == second
