"""Recognises links that act, such as "Delete" or "Add to cart", which a logged-in crawl must not follow."""

import re
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

from pilotfish.urls.logouts import LOGS_OUT, logs_out
from pilotfish.urls.scope import matches_any
from pilotfish.urls.url import Url, parse_url

ACTS = "acts for the user"

# These seldom begin or end a short label that names a page.
_VERB = re.compile(
    "delete|destroy|remove|erase|purge|trash|discard|unsubscribe|unfollow|unlike|upvote|downvote|revoke"
    "|deactivate|disable|cancel|approve|reject|unpublish|revert|toggle|dismiss|ban|unban|löschen|loeschen"
    "|entfernen|stornieren|kündigen|abbestellen|supprimer|retirer|annuler|eliminar?|borrar|quitar|cancelar"
    "|rimuovi|cancella|excluir|remover|apagar|verwijder(en)?|usu[ńn]|radera|удалить|отменить"
)
# These often do, as in "Follow the money", so they count only alone or with a record.
_LONE_VERB = re.compile(
    "del|accept|activate|buy|checkout|clear|clone|confirm|decline|duplicate|empty|enable|follow|like|pay"
    "|publish|reorder|resend|reset|restart|restore|subscribe|vote|kaufen|bestellen|acheter|comprar|купить"
)
_PHRASES = re.compile(
    r"\b(add|move|save) ?(\w+ )?to ?(\w+ )?(cart|basket|bag|trolley|wish ?list|favou?rites|compare|trash)"
    r"|\b(cart|basket|wishlist) (add|clear|empty|update)\b|\b(clear|empty) (my |the )?(cart|basket|all)\b"
    r"|\b(buy|order|pay) (it )?now\b|\bplace (my )?order\b|\bmark (\w+ ){,3}(read|unread|done|spam|paid)\b"
    r"|\bclose (my )?account\b|\bin den (warenkorb|einkaufswagen)|\bajouter au panier|\baggiungi al carrello"
    r"|\b(añadir|agregar) a(l| la) (carr|cesta)|\bin (de )?winkelwagen|\bdodaj do koszyka|в корзину"
    r"|\b(set|make|use) (\w+ )?(as |my )?(default|primary)\b|\bdefault for\b|\bremove from\b|\bread all$"
    r"|削除|删除|삭제|カートに入れる|加入购物车"
)
_RECORD = re.compile(
    "(item|post|user|account|comment|order|file|page|address|product|entry|record)s?|all|my|this"
)
_RECORD_ID = re.compile(r"[/=](\d+|[0-9a-f-]{16,})(?![^/?&])")
_DATE = re.compile(r"/(19|20)\d\d(/\d\d?){1,2}(?=/)")
_CART = re.compile(r"/(?:cart|basket|wishlist)/(add|change|update|clear)\b")
_CODE = re.compile(r"\w[.:]\w|\(\)")  # as in "os.remove"
_TOKEN_NAME = re.compile(r"csrf|xsrf|nonce$|^(authenticity.?token|_token|sesskey|sectok|form.?key|formhash)$")
_ACTION_NAME = re.compile(r"_?(action|act|do|op|cmd|command|task|method|mode)")
_WORD = re.compile(r"[A-ZÀ-ÞА-Я]?[^\W\d_A-ZÀ-ÞА-Я]+|[A-ZÀ-ÞА-Я]+(?![a-z])")
_SCRIPT_ENDING = re.compile(r"\.(php|aspx?|jsp|do|action|cgi)$")
_MOST_WORDS = 6


def why_unsafe(url: Url) -> str:
    """Why the URL alone shows that it must not be asked for with a user's rights, or ""."""
    return LOGS_OUT if logs_out(url) else ACTS if acting_part(url) else ""


def has_form_token(url: Url) -> bool:
    return any(_TOKEN_NAME.search(name.lower()) for name, _ in parse_qsl(url.path.partition("?")[2]))


def says_act(label: str, url: Url) -> bool:
    """ "Cancel a booking" is a command if it leads to a record, and otherwise a title."""
    words = _words(label) if len(label) < 200 and not _CODE.search(label) else []
    if len(words) == 1 and _LONE_VERB.fullmatch(words[0]):
        return True
    return _is_command(words, _names_a_record(url))


def acting_part(url: Url) -> str:
    """The path segment or parameter that shows that the URL acts, or ""."""
    parts = [each.partition("?") for each in (url.path, url.route[1:])]
    names_a_record = _names_a_record(url)
    for path, _, _ in parts:
        for before, segment in pairwise(map(unquote, _DATE.sub("", path).split("/"))):
            words = _words(_SCRIPT_ENDING.sub("", segment))
            if words == ["del"] or (before.isdigit() and _LONE_VERB.fullmatch(segment)):
                return segment
            if len(words) <= _MOST_WORDS / 2 and _is_command(words, names_a_record):
                return segment
    pairs = [unquote(each).partition("=")[::2] for _, _, query in parts for each in query.split("&") if each]
    is_signed = any(name.lower() in ("token", "hash", "key") for name, _ in pairs)
    for name, value in pairs:
        if _TOKEN_NAME.search(name.lower()) or says_act(name, url):
            return name
        # A wiki locks a page for whoever opens its editor.
        if _ACTION_NAME.fullmatch(name.lower()) and (
            is_signed or value in ("add", "edit") or says_act(value, url)
        ):
            return value
    return found[1] if (found := _CART.search(url.path + url.route)) else ""


def _is_command(words: list[str], names_a_record: bool) -> bool:
    if not 0 < len(words) <= _MOST_WORDS:
        return False
    others = [word for word in words if not _VERB.fullmatch(word)]
    if len(others) < len(words) and all(map(_RECORD.fullmatch, others)):
        return True
    has_verb = _VERB.fullmatch(words[0]) or _VERB.fullmatch(words[-1])  # German puts it last
    is_pair = len(words) == 2 and _LONE_VERB.fullmatch(words[0]) and _RECORD.fullmatch(words[1])
    return bool(((has_verb or is_pair) and names_a_record) or _PHRASES.search(" ".join(words)))


def _names_a_record(url: Url) -> bool:
    return any(_RECORD_ID.search(_DATE.sub("", each)) for each in (url.path, url.route))


def is_taken_back(include: tuple[str, ...], url: Url) -> bool:
    """Whether a pattern means this very link. `/orders/` does not mean `/orders/7/cancel`."""
    path, mark, _ = url.path.partition("?")
    above = parse_url(url.origin + (path if mark or url.route else path.rstrip("/").rpartition("/")[0] + "/"))
    part = acting_part(url).lower()
    try:
        return any(
            matches_any((each,), url) and ((part and part in each.lower()) or not matches_any((each,), above))
            for each in include
        )
    except TimeoutError:
        return False


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]
