import json

import pytest

from pilotfish.extract.content.main_content import Content, main_content
from pilotfish.extract.page import Page
from tests.extract.articles import CLUTTER, FIRST, LAST, POST, article, in_an_article
from tests.extract.pages import html_page, markdown_of


def hash_of(html, url="http://a.test/"):
    return main_content(Page(url, html.encode(), "text/html"), markdown=False).hash


def test_an_article_loses_its_clutter():
    assert markdown_of(html_page(article())) == f"# The kiln is lit\n\n{FIRST}\n\n{LAST}"


@pytest.mark.parametrize("head", ["", POST])
def test_an_article_keeps_its_own_structure(head):
    html = """<h2>Steps</h2><ol><li><a href=/a>Stack</a><li><a href=/b>Fire</a></ol>
        <table><tr><th>Cone<th>°C<tr><td><a href=/c>6</a><td>–</table><pre>a  =\n\t1</pre>"""
    assert in_an_article(html, head=head) == (
        "## Steps\n\n1. [Stack](http://a.test/a)\n2. [Fire](http://a.test/b)\n\n"
        "| Cone | °C |\n| --- | --- |\n| [6](http://a.test/c) | – |\n\n```\na  =\n\t1\n```"
    )


def test_a_post_with_code_is_still_an_article():
    assert markdown_of(html_page(article("<pre>x</pre>", head=POST))).endswith(LAST)


@pytest.mark.parametrize(
    ("head", "sign"),
    [
        ('<meta name="generator" content="mkdocs-1.6">', ""),
        ("", "<code>x</code>"),
        ("", "<b class=price>£9</b>"),
    ],
)
def test_documentation_and_products_keep_all_of_their_main_element(head, sign):
    links = '<div class="related"><h2>See also</h2><ul><li><a href=/x>Glazes</a></ul></div>'
    markdown = markdown_of(
        html_page(f"{head}<nav>Menu</nav><main><p>{FIRST}<p>{LAST}</p>{sign}{links}</main>")
    )
    assert markdown.startswith(FIRST) and markdown.endswith("## See also\n\n- [Glazes](http://a.test/x)")


def test_a_forum_keeps_every_post():
    thread = '<script type="application/ld+json">{"@type": "DiscussionForumPosting"}</script>'
    posts = [FIRST, LAST, "Mine cracked at cone six, so I would let it cool for a day longer than that."]
    html = "".join(f'<div class="comment"><div class="post-body"><p>{post}</p></div></div>' for post in posts)
    markdown = markdown_of(html_page(f"{thread}<h1>Kilns</h1><div id=comments>{html}</div>"))
    assert markdown == "\n\n".join(["# Kilns", *posts])


def test_a_list_of_posts_keeps_every_one():
    teasers = [f"<article><h2><a href=/{n}>Firing {n}</a></h2><p>{n}. {FIRST}</article>" for n in range(5)]
    markdown = markdown_of(html_page(f"<main>{''.join(teasers)}</main>"))
    assert [f"[Firing {n}]" in markdown for n in range(5)] == [True] * 5 and markdown.count(FIRST) == 5


@pytest.mark.parametrize(
    "page",
    [
        lambda menu, footer: article(menu=menu, footer=footer),
        lambda menu, footer: f"<nav>{menu}</nav><h1>Short</h1><p>Hello</p><footer>{footer}</footer>",
        lambda menu, footer: f"<div>{menu}</div><main><p>Hello</main><div><p>{footer}</div>",
        lambda menu, footer: f"<div>{menu}</div><main><p>{FIRST}<p>{LAST}</p>{CLUTTER}</main><p>{footer}",
        lambda menu, footer: (
            f"<nav>{menu}</nav><article>Hello</article>by Ann<div class=footer>{footer}</div>"
        ),
    ],
)
def test_the_hash_ignores_the_footer_the_menu_and_the_address(page):
    footer = "We have moved to new premises, and our terms of sale have changed with the move. " * 9
    assert hash_of(page("Home", "2026")) == hash_of(page("Shop", footer), "http://b.test/x/y") is not None


def test_the_hash_follows_the_words_and_the_spacing_of_code():
    insides = [
        "",
        "<p>It was a cold morning.",
        "<p>It was a warm morning.",
        "<pre>a\n b</pre>",
        "<pre>a\nb</pre>",
    ]
    assert len({hash_of(article(inside, head=POST)) for inside in insides}) == len(insides)
    assert hash_of("<p>a  b") == hash_of("<p class=x>a\nb") and hash_of("<script>app()</script>") is None


def test_what_a_page_says_about_itself():
    data = {"@context": "https://schema.org", "@type": "NewsArticle", "author": {"name": "Quay Desk"}}
    head = f"""{POST}<meta name=description content=" Smoke  rises "><link rel="Canonical" href="../kiln#top">
        <script type="application/ld+json">{json.dumps(data)}</script>"""
    content = main_content(html_page(article(head=head)), markdown=False)
    assert content == Content(
        content.hash, None, "en", "2026-03-01", "Quay Desk", "Smoke rises", "http://a.test/kiln"
    )


def test_nothing_is_guessed_from_the_footer_or_from_canonicals_that_disagree():
    head = "<link rel=canonical href=/a><link rel=canonical href=/b>"
    content = main_content(html_page(f"{head}<main><p>Founded in 2019.</main><footer>Updated 2026-03-01"))
    assert content == Content(content.hash, "Founded in 2019.")


def test_an_author_may_have_one_name():
    assert main_content(html_page("<meta name=author content=Reuters><p>News")).author == "Reuters"


@pytest.mark.parametrize(
    "html",
    [
        "".join(f"<font>{n}. {FIRST}<br>" for n in range(300)) + "The end",
        f"<main><p>{FIRST}<p>{LAST}</p><details><summary>Open?</summary>The end</details></main>",
        f"<main><section><p>{FIRST}<p>{LAST}</section><section><h2>Hours</h2><div>The end</div>",
        f"<table><td><p>{FIRST}<dl>{'<dt>kiln<dd><a href=/k>open_kiln</a>' * 99}<dd><a href=/e>The end</a>",
    ],
    ids=["unclosed tags", "details", "a short section", "an index"],
)
def test_what_trafilatura_overlooks_is_not_lost(html):
    assert "The end" in markdown_of(html_page(html))
