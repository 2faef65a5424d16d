"""The inputs of a login form."""

import pytest

from pilotfish.extract.forms import inputs_to_log_in
from pilotfish.extract.page import Page


@pytest.mark.parametrize(
    ("markup", "label"),
    [
        ("<label for=a>Your <b>word</b>: *</label><input id=a placeholder=Other {}>", "Your word"),
        ("<label>Your word <span><input {}></span></label>", "Your word"),
        ("<input aria-label='Your word' {}>", "Your word"),
        ("<input placeholder='Your word' {}>", "Your word"),
        ("<label for>Other</label><input {}>", ""),
    ],
)
def test_an_input_is_labelled_as_the_page_labels_it(markup, label):
    body = f"<form>{markup.format('name=x1 type=password')}</form>".encode()
    assert inputs_to_log_in(Page("https://a.test/", body, "text/html")) == [("x1", "password", label)]
