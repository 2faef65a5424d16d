"""Whether a shop's words, or a value of its structured data, say that a product can be bought."""

import re

_CODES = {
    **dict.fromkeys(["instock", "limitedavailability", "onlineonly", "instoreonly", "madetoorder"], True),
    **dict.fromkeys(["availablefororder", "available", "true", "yes"], True),
    **dict.fromkeys(["outofstock", "soldout", "discontinued", "reserved", "oos", "false", "no"], False),
    **dict.fromkeys(["preorder", "presale", "backorder", "pending"], False),  # it is yet to come into stock
}
SOLD_OUT = re.compile(
    r"\b(?:sold[ -]?out|out[ -]of[ -]stock|(?:not|no longer|0) (?:currently )?(?:in stock|available)|no stock"
    r"|unavailable|discontinued|back-?order(?:ed)?|back in stock (?:soon|on|in)"
    r"|(?:notify|e-?mail|tell|alert) me (?:when|if) .{0,20}(?:available|stock|back)"
    r"|ausverkauft|vergriffen|nicht (?:mehr )?(?:verfügbar|lieferbar|vorrätig|auf lager)"
    r"|épuisée?|rupture de stock|indisponible|agotad[oa]|sin (?:stock|existencias)|no disponible"
    r"|esaurit[oa]|non disponibile|esgotad[oa]|indisponível|uitverkocht|niet (?:op voorraad|leverbaar)"
    r"|niedostępn[yae]|wyprzedan[yae]|vyprodáno|slutsåld|udsolgt|utsolgt|нет в наличии|распродано?)\b"
    r"|売り切れ|在庫切れ|在庫なし|品切れ|缺货|售罄|품절|غير متوفر",
    re.IGNORECASE,
)
_IN_STOCK = re.compile(
    r"\b(?:in[ -]stock|low stock|\d+ (?:left|available)|available now|buy (?:it )?now"
    r"|add to (?:shopping )?(?:cart|basket|bag|trolley)|auf lager|vorrätig|lieferbar|in den warenkorb"
    r"|en stock|ajouter au panier|añadir a(?:l carrito| la cesta)|aggiungi al carrello|em estoque"
    r"|op voorraad|in winkelwagen|do koszyka|skladem|i lager|på lager|в наличии|в корзину)\b"
    r"|在庫あり|カートに入れる|有货|加入购物车",
    re.IGNORECASE,
)


def read_stock(value: object) -> bool | None:
    """From a flag, a count, a schema.org or OpenGraph availability, or words. None if it does not say."""
    if isinstance(value, int | float):
        return value > 0
    if not isinstance(value, str):
        return None
    code = re.sub(r"[ _-]", "", re.split("[/:#]", value.strip().lower())[-1])
    if value.strip().isdecimal():
        return bool(value.strip().strip("0"))
    return _CODES[code] if code in _CODES else stock_in_words(value)


def stock_in_words(text: str) -> bool | None:
    return False if SOLD_OUT.search(text) else True if _IN_STOCK.search(text) else None
