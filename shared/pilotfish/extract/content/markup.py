"""Writes plain text and code so that Markdown leaves them as they are."""

import re

_MARKUP = re.compile(r"[\\`*\[\]]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|~(?=~)")
_LINE_START = re.compile(r"^( ?)(?=>|#{1,6}(?: |$)|[-+] |[-=]+ ?$)|^( ?\d{1,9})(?=[.)] )")


def escaped(line: str) -> str:
    return _LINE_START.sub(r"\1\2\\", _MARKUP.sub(r"\\\g<0>", line))


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"
