"""Recognises the pages that bot defences serve in place of the real one."""

from __future__ import annotations

import re

from pilotfish.extract.page import Page

# These pages say little. An article about them, or a page with a captcha in its form, says more.
_LONGEST_VENDOR_PAGE = 1500
_LONGEST_INTERSTITIAL = 600

# Only markup that is on the challenge itself: the vendors' sensor scripts are on ordinary pages too.
_VENDOR_ELEMENTS = ", ".join([
    "#cf-browser-verification", ".cf-browser-verification", "#cf-challenge-running",  # Cloudflare
    "#challenge-error-text", "#cf-error-details", 'form[action*="__cf_chl"]',
    'script[src*="/orchestrate/"][src*="challenge-platform"]',
    "#sec-if-cpt-container", "#sec-cpt-if", 'meta[content*="bm-verify="]',  # Akamai
    'script[src*="captcha-delivery.com"]', 'iframe[src*="captcha-delivery.com"]',  # DataDome
    "#px-captcha", 'script[src*="captcha.px-cdn.net"]',  # PerimeterX
    'iframe[src*="_Incapsula_Resource"]',  # Imperva
    'form[action*="/errors/validateCaptcha"]', "#anubis_challenge",
])  # fmt: skip
_VENDOR_SCRIPT = re.compile(r"_cf_chl_opt|captcha-delivery\.com|captcha\.px-cdn\.net|window\.gokuProps")
_VENDOR_WORDS = re.compile(
    r"Incapsula incident ID: ?\d|Reference #\d+\.[0-9a-f]+\.\d+|Your support ID is:? <?\d"
    r"|something about your browser made us think you were a bot"
)
_CAPTCHAS = '.g-recaptcha, .h-captcha, .cf-turnstile, [id*="captcha" i], :is(img, iframe)[src*="captcha" i]'
_FORM_FIELDS = (
    'textarea:not([name*="captcha" i]), select, input:not([type=hidden], [type=submit], [type=checkbox], '
    '[type=search], [name*="captcha" i], [id*="captcha" i])'
)
_DEMAND = (
    r"(?:verify|verifying|confirm|prove) (?:that )?you(?: are|['’]re) (?:a human|human|not a (?:ro)?bot)"
    r"|are you (?:a robot|a human|human)|checking your browser(?: before.*)?|(?:human|bot) verification"
    r"|pardon our interruption|complete the security check|unusual traffic from your"
)
_DEMAND_IN_TEXT = re.compile(_DEMAND, re.IGNORECASE)
_DEMAND_AS_TITLE = re.compile(
    rf"(?:please )?(?:{_DEMAND}|just a moment|one more step|security check|captcha|ddos-guard"
    r"|access to this page has been denied|attention required! \| cloudflare)[.…!? ]*",
    re.IGNORECASE,
)


def is_challenge(page: Page) -> bool:
    """Hidden text counts, since a challenge's script shows its lines by turns."""
    if (
        page.kind != "html"
        or len(page.text) > _LONGEST_VENDOR_PAGE
        or len(page.all_text) > _LONGEST_VENDOR_PAGE
    ):
        return False
    if page.css(_VENDOR_ELEMENTS):
        return True
    if any(_VENDOR_SCRIPT.search(script.text()) for script in page.css('script:not([type*="json" i])')):
        return True
    if len(page.all_text) > _LONGEST_INTERSTITIAL or page.css("article") or page.css(_FORM_FIELDS):
        return False
    if _VENDOR_WORDS.search(page.all_text) or _DEMAND_AS_TITLE.fullmatch(page.title):
        return True
    if _DEMAND_AS_TITLE.fullmatch(page.all_text.partition("\n")[0]):
        return True
    return bool(page.css(_CAPTCHAS)) and _DEMAND_IN_TEXT.search(page.all_text) is not None
