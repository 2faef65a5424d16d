"""Short ways to make a Page."""

import json

from pilotfish.extract.content.main_content import main_content
from pilotfish.extract.page import Page

URL = "http://a.test/d/p.html"


def html_page(markup, url=URL):
    return Page(url, markup.encode(), "text/html; charset=utf-8")


def json_page(value):
    return Page(URL, (value if isinstance(value, str) else json.dumps(value)).encode(), "application/json")


def markdown_of(page):
    return main_content(page).markdown
