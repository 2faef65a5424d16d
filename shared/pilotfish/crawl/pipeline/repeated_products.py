"""Makes a product that a crawl meets at several addresses count once, and alert once.

Every address keeps its own history. The first to show a product at a price holds a claim, and the others
repeat it. An alert is dropped only if another address has sent it, so a wrong canonical link loses nothing.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pilotfish.crawl.pipeline.outcome import FoundLinks, PageContext, Pass
from pilotfish.extract.document import ParseError
from pilotfish.extract.page import Page, read_safely
from pilotfish.extract.products.addresses import Addresses, read_addresses
from pilotfish.monitor.versions import Versions
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import short_hash
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.visit import Visit
from pilotfish.storage.tables import Row
from pilotfish.urls.url import Url, parse_address

# These rows are written outside the domain's commit, since visits that run together must see each other's.
# One that is lost or out of date does no harm: its page is checked before it is believed.
_CLAIMS = "~~product-"
_OFFER = ("name", "price", "price_currency", "in_stock")
_VARIANTS_CHECKED = 10


class RepeatedProducts:
    """For one visit of a crawl, to a page that has been read as the product with these fields."""

    def __init__(self, context: PageContext, crawl: Pass, row: PageRow, fields: Fields) -> None:
        self._context, self._crawl, self._row, self._fields = context, crawl, row, fields
        self._before = row.baseline.fields if row.baseline else {}
        self._pass = f"{crawl.generation} {crawl.number}"
        self._repeated = row.repeats
        self.heirs: list[Visit] = []

    def take(self, page: Page, found: FoundLinks, versions: Versions, *, is_shared: bool) -> None:
        """Sets the row's `repeats`, and takes back alerts. `is_shared`: another target reads the page too."""
        row, addresses = self._row, Addresses(None, [])
        with suppress(ParseError):
            addresses = read_safely(read_addresses, page)
        parse = self._context.spec.parse_link
        linked = {url.key for url in found.links}
        variant = self._variant([url for url in map(parse, addresses.variants) if url.key in linked])
        if not is_shared and (address := self._parent_of(variant)):
            self._mark(address)
            versions.pass_over("repeat")
            return
        address = parse(addresses.canonical).key if addresses.canonical else row.key
        keys = self._claim_keys(address, self._fields)
        # Each claim is tried only by the holder of the one before, so two pages never repeat each other.
        holder = next((url for key in keys if (url := self._claim(key))), "")
        if holder and not is_shared:
            self._mark(holder)
        sent = [(alert.type, versions.addresses) for alert in versions.alerts]
        sent += [(alert.type, to) for alert, to in versions.missed_alerts]
        is_only_new = row.repeats and all(kind == "page_added" for kind, _ in sent)
        if sent and (is_only_new or (self._is_told(keys, short_hash(repr(sent))) and not is_shared)):
            versions.pass_over("repeat")
        if self._before and _offer(self._before) != _offer(self._fields):
            keys = self._claim_keys(address, self._before)
            self._context.store.rows.delete_all([key for key in keys if self._give_up(key)])

    def _mark(self, address: str) -> None:
        self._row.repeats = address
        self._row.template_error = f"no product is found: the page only repeats {address}"

    def _parent_of(self, variant: Url | None) -> str:
        """The address of the variant that this page stands for. A shop may drop a sold-out one's link."""
        store = self._context.store
        key = _CLAIMS + short_hash(repr((self._context.visit.crawl, "parent", self._row.key)))
        known = store.rows.get(key) if self._repeated else None
        kept = self._repeated if known is not None and known["Page"] == self._repeated else ""
        if variant is None:
            return kept if kept and self._product_of(store.page(parse_address(kept).key)) else ""
        if variant.address != kept:
            store.rows.swap(key, lambda _: {"Page": variant.address})
        return variant.address

    def _variant(self, urls: list[Url]) -> Url | None:
        """A variant whose page has this page's price, or one that the crawl is about to read."""
        context, depth = self._context, self._context.spec.settings.depth
        if depth is not None and context.visit.depth >= depth:
            return None
        if not self._before and not self._crawl.is_revisit:
            return next(iter(urls), None)
        prices = self._fields["price"], self._before.get("price", self._fields["price"])
        for url in urls[:_VARIANTS_CHECKED]:
            other = context.store.page(url.key)
            if other is None and not self._before:
                return url
            if (fields := self._product_of(other)) and fields.get("price") in prices:
                return url
        return None

    def _claim_keys(self, address: str, fields: Fields) -> list[str]:
        codes = fields.get("sku"), fields.get("gtin")
        names = (address, codes) if any(codes) else (address,)
        return [
            _CLAIMS + short_hash(repr((self._context.visit.crawl, name, _offer(fields)))) for name in names
        ]

    def _claim(self, key: str) -> str:
        """The address of the page that holds the claim, or "" if that is now this one."""
        own = holder = self._context.visit.url.address

        def change(claim: Row | None) -> Mapping[str, Any] | None:
            nonlocal holder
            if claim is not None and claim.get("Page") and (claim["Page"] == own or self._stands(claim)):
                holder = claim["Page"]
                if holder == own or self._pass in (claim["Pass"], claim.get("HeirPass")):
                    return None
                # The holder may be yet to show another price in this pass, and leave this one to no page.
                return {**claim, "Heir": own, "HeirDepth": self._context.visit.depth, "HeirPass": self._pass}
            holder = own
            return {**(claim or {}), "Page": own, "Pass": self._pass}

        self._context.store.rows.swap(key, change)
        return "" if holder == own else holder

    def _give_up(self, key: str) -> bool:
        """Whether this page held the claim. A page that has relied on it in this pass is read again."""
        visit = self._context.visit

        def change(claim: Row | None) -> Mapping[str, Any] | None:
            return {**claim, "Page": ""} if claim and claim.get("Page") == visit.url.address else None

        claim = self._context.store.rows.swap(key, change)
        if claim is None or claim.get("Page"):
            return False
        if claim.get("HeirPass") == self._pass:
            url, depth = parse_address(claim["Heir"]), claim["HeirDepth"]
            self.heirs.append(Visit(url, visit.target, visit.crawl, visit.url.address, depth, is_heir=True))
        return True

    def _stands(self, claim: Row) -> bool:
        if claim["Pass"] == self._pass:  # its page may not have been stored yet
            return True
        row = self._context.store.page(parse_address(claim["Page"]).key)
        return row is not None and not row.repeats and _offer(self._product_of(row)) == _offer(self._fields)

    def _product_of(self, row: PageRow | None) -> Fields:
        """Its fields, if the crawl still reads it as a product."""
        visit = row.crawl_visits.get(self._crawl.generation) if row else None
        if row is None or row.current is None or visit is None or visit.pass_number < self._crawl.number - 1:
            return {}
        return row.current.fields if row.state == "visited" else {}

    def _is_told(self, keys: list[str], alerts: str) -> bool:
        """Whether another page has sent these alerts in this pass. If not, notes that this one does."""
        told, own = f"{self._pass} {alerts}", self._row.key

        def change(claim: Row | None) -> Mapping[str, Any] | None:
            is_told = claim is not None and claim.get("Told") == told
            return None if is_told else {**(claim or {}), "Told": told, "ToldBy": own}

        claims = (self._context.store.rows.swap(key, change) for key in keys)
        return any(claim is not None and claim["ToldBy"] != own for claim in claims)


def _offer(fields: Fields) -> tuple[object, ...]:
    return tuple(fields.get(name) for name in _OFFER)
