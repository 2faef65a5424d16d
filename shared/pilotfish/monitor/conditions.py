"""Which `--when` conditions a change meets, and which can never be met."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import pairwise

from pilotfish.extract.patterns import RegexTimeout, regex_search
from pilotfish.extract.products.stock import read_stock, stock_in_words
from pilotfish.extract.values import read_price
from pilotfish.model.conditions import (
    DATE,
    GROUP_VERBS,
    MOVES,
    ORDERINGS,
    STOCK_VERBS,
    Condition,
    lacking_field,
    parse_condition,
)
from pilotfish.monitor.prices import as_fields
from pilotfish.storage.records.fields import FieldMemory, Fields, Past
from pilotfish.storage.records.prices import PricePoint

_MAX_LOWS = 100


def conditions_met(
    when: Sequence[str], old: Fields, new: Fields, old_text: str, new_text: str, past: Past, now: float
) -> tuple[list[str], Past]:
    """What to say of the conditions that a change meets, and the past to keep and pass at the next change.

    Call it for every change, in order. `old` is empty for a new page or item.
    """
    conditions = [parse_condition(text) for text in when]
    remembering = [each for each in conditions if each.verb in (*MOVES, *STOCK_VERBS)]
    past = {each.field: _memory(each, old, past) for each in remembering if each.field}
    met = [
        _as_it_happened(each, new, past) if each.verb in ("fell", "rose") and each.operand else text
        for text, each in zip(when, conditions, strict=True)
        if holds(each, old, new, old_text, new_text, past, now)
    ]
    after = {name: _advanced(name, remembering, past[name], new, bool(met), now) for name in past}
    return list(dict.fromkeys(met)), {name: memory for name, memory in after.items() if memory}


def with_earlier_lows(
    when: Sequence[str], past: Past, versions: Sequence[tuple[float, Fields]], prices: Sequence[PricePoint]
) -> Past:
    """`past` plus the lows that a "lowest" has not seen, as when it was set after the watch began.

    A price's come from the price history, and any other field's from the versions, with their times.
    """
    for text in when:
        condition = parse_condition(text)
        if condition.verb != "lowest" or (name := condition.field) is None:
            continue
        has_prices = name == "price" and bool(prices)
        history = [(point.at, as_fields(point)) for point in prices] if has_prices else versions
        alike = [each for each in when if parse_condition(each).field == name]
        replayed: Past = {}
        for (_, old), (at, new) in pairwise(history):
            replayed = conditions_met(alike, old, new, "", "", replayed, at)[1]
        found, known = replayed.get(name, {}), past.get(name, {})
        found.pop("alerted", None)
        if has_prices and "lows" in found and known.get("last", found["last"]) == found["last"]:
            known = known | {"lows": found["lows"]}
        past = past | ({name: found | known} if found else {})
    return past


def holds(
    condition: Condition,
    old_fields: Fields | None,
    new_fields: Fields | None,
    old_text: str,
    new_text: str,
    past: Past | None = None,
    now: float = 0,
) -> bool:
    """A comparison holds at each new value that passes it; `contains` only when it becomes true."""
    old_fields, new_fields = old_fields or {}, new_fields or {}
    if condition.verb in GROUP_VERBS:  # the index of offers decides these
        return False
    if condition.lasting:
        return _is_true(condition, new_text)
    if condition.field is None:
        return _turned(condition, old_text, new_text)
    old, new = old_fields.get(condition.field), new_fields.get(condition.field)
    if condition.verb in ("contains", "not contains"):
        return _turned(condition, old, new)
    if old == new:
        return False
    if condition.verb in (*MOVES, *STOCK_VERBS):
        memory, value = _memory(condition, old_fields, past or {}), _value(condition, new_fields)
        if value is None or not _is_comparable(memory, _currency(condition.field, new_fields)):
            return False
        return _moved(condition, memory, value, now)
    return condition.verb == "changed" or (new is not None and _passes(condition, new))


def why_cannot_hold(when: Sequence[str], fields: Fields, names: Collection[str]) -> str:
    """Why some condition cannot hold on a page that reads like this one, or "". `names` are its fields'."""
    for condition in map(parse_condition, when):
        name, value = condition.field, fields.get(condition.field or "")
        if name is None:
            continue
        if problem := lacking_field(condition, names):
            return problem
        if condition.verb in STOCK_VERBS:
            lack = "does not say whether it is in stock" * (value is not None and read_stock(value) is None)
        elif condition.verb in MOVES or (condition.verb in ORDERINGS and condition.amount is not None):
            is_wordy = value is not None and _number(value) is None and stock_in_words(str(value)) is None
            lack = "is not a number" * is_wordy
        else:
            lack = "is not a date" * bool(
                condition.verb in ORDERINGS and value and not DATE.match(str(value))
            )
        if lack:
            return f'"{condition.text}" cannot hold: {name} is {str(value)[:80]!r}, which {lack}'
    return ""


def _memory(condition: Condition, old: Fields, past: Past) -> FieldMemory:
    """What is remembered of the condition's field.

    It is reset if it disagrees with `old`, as after new rules.
    """
    name = condition.field or ""
    memory: FieldMemory = past.get(name, {})
    value = _value(condition, old)
    if value is None:
        return memory
    # The old body's currency may be read better now than when it was remembered.
    return (memory if memory.get("last") == value else {}) | _first_memory(name, value, old)


def _first_memory(name: str, value: float, fields: Fields) -> FieldMemory:
    currency = _currency(name, fields)
    return {"last": value, "currency": currency} if currency else {"last": value}


def _advanced(
    name: str, conditions: list[Condition], memory: FieldMemory, new: Fields, alerted: bool, now: float
) -> FieldMemory:
    """The field's memory after this change."""
    conditions = [each for each in conditions if each.field == name]
    value = _value(conditions[0], new)
    if value is None:  # as on a sold-out page that hides its price
        return memory
    after = _first_memory(name, value, new)
    if not _is_comparable(memory, _currency(name, new)):
        return after
    if any(each.since_alert for each in conditions) and not alerted:
        after["alerted"] = memory.get("alerted", memory["last"])
    if longest := max(each.seconds for each in conditions):
        lows = [low for low in memory.get("lows", ()) if low[0] > now - longest and low[1] < memory["last"]]
        lows = [low for low in (*lows, [now, memory["last"]]) if low[1] < value]
        if len(lows) > _MAX_LOWS:  # the two that are closest in time become one, which errs towards no alert
            at = min(range(_MAX_LOWS), key=lambda index: lows[index + 1][0] - lows[index][0])
            lows[at : at + 2] = [[lows[at + 1][0], lows[at][1]]]
        after |= {"lows": lows} if lows else {}
    return after


def _value(condition: Condition, fields: Fields) -> float | None:
    value = fields.get(condition.field or "")
    if condition.verb in STOCK_VERBS:
        return read_stock(value)
    return None if (number := _number(value)) is None else float(number)


def _currency(name: str, fields: Fields) -> object:
    return fields.get(f"{name}_currency")


def _is_comparable(memory: FieldMemory, currency: object) -> bool:
    return bool(memory) and (not currency or memory.get("currency", currency) == currency)


def _moved(condition: Condition, memory: FieldMemory, value: float, now: float) -> bool:
    last: float = memory["last"]
    if condition.verb in STOCK_VERBS:
        return bool(value) != bool(last) and bool(value) == (condition.verb == "back in stock")
    if condition.verb == "lowest":
        lows = (low for until, low in memory.get("lows", ()) if until > now - condition.seconds)
        return value < last and all(value < low for low in lows)
    start = _start(condition, memory)
    step = (start - Decimal(repr(value))) * (1 if condition.verb == "fell" else -1)
    least = condition.amount or Decimal(0)
    return step > 0 and step >= (abs(start) * least / 100 if condition.percent else least)


def _start(condition: Condition, memory: FieldMemory) -> Decimal:
    last = memory["last"]
    return Decimal(repr(memory.get("alerted", last) if condition.since_alert else last))


def _as_it_happened(condition: Condition, new: Fields, past: Past) -> str:
    """A rise or fall that holds, with its real size in place of the least that the rule asks for."""
    name = condition.field or ""
    start = _start(condition, past[name])
    step = abs(start - Decimal(repr(_value(condition, new))))
    if condition.percent and start:
        exact, least = 100 * step / abs(start), condition.amount or 0
        # Rounding must not make it look like nothing, like everything, or like too little for the rule.
        rounded = (Decimal(f"{exact:.{places}f}") for places in range(0 if exact >= 10 else 1, 7))
        size = next((each for each in rounded if each >= least and each not in (0, 100)), exact)
        amount = f"{size.normalize():,f}%"
    else:
        amount = f"{step.normalize():,f} {_currency(name, new) or ''}".strip()
    return f"{name} {condition.verb} by {amount}" + " since the last alert" * condition.since_alert


def _is_true(condition: Condition, text: str) -> bool:
    if condition.verb != "matches":
        return _found_in(condition, text) == (condition.verb == "contains")
    try:
        return regex_search(condition.operand, text)
    except RegexTimeout:  # better an alert too many
        return True


def _turned(condition: Condition, old: object, new: object) -> bool:
    wanted = condition.verb == "contains"
    return _found_in(condition, new) == wanted and _found_in(condition, old) != wanted


def _found_in(condition: Condition, value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(_found_in(condition, item) for item in value)
    return value is not None and _folded(condition.operand) in _folded(value)


def _passes(condition: Condition, value: object) -> bool:
    number = _number(value)
    if ordering := ORDERINGS.get(condition.verb):
        if condition.amount is None:
            is_date = isinstance(value, str) and DATE.match(value) is not None
            return is_date and ordering(str(value)[: len(condition.operand)], condition.operand)
        return number is not None and ordering(number, condition.amount)
    if condition.amount is not None and number is not None:
        return (number == condition.amount) == (condition.verb == "=")
    return (_folded(value) == _folded(condition.operand)) == (condition.verb == "=")


def _number(value: object) -> Decimal | None:
    """As a Decimal, so that a fall from 1.10 to 0.99 is exactly 10%."""
    price = read_price(value, machine=True)
    return None if price is None else Decimal(repr(price[0]))


def _folded(value: object) -> str:
    return " ".join(str(value).split()).casefold()
