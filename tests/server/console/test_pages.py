from html.parser import HTMLParser

from askonce.server.console.rendering import excerpt
from tests.server.copies import form_token

MARKUP = """"'></textarea><script>alert(1)</script><img src=x>{{ 7 * 7 }}"""


class Page(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, response.text
        assert response.headers["content-security-policy"].startswith("default-src 'none'")
        self.text, self.links, self.options = "", [], []
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        assert tag not in ("script", "img")
        if tag == "a":
            self.links.append(dict(attrs)["href"])
        elif tag == "option":
            self.options.append(dict(attrs)["value"])

    def handle_data(self, data):
        self.text += data


def test_every_link_leads_to_a_page_that_keeps_markup_as_text(copies):
    api, browser = copies.api(None), copies.browser(copies.key(None))
    scope = {"tenant": MARKUP, "language": "en", "prompt_version": MARKUP}
    api.store(f"may I return {MARKUP}", MARKUP, [MARKUP], **scope)
    assert api.get(f"may I return {MARKUP} please", **scope)["hit"]
    waiting, seen = ["/console"], {}
    while waiting:
        if (address := waiting.pop()) not in seen:
            seen[address] = page = Page(browser.get(address))
            waiting += [link for link in page.links if link.startswith(("/console", "/docs"))]
    for kind in ["/console/search", "/console/entries", "/console/hits", "/console/try"]:
        assert all(MARKUP in page.text for at, page in seen.items() if at.startswith(kind))
        assert any(address.startswith(kind) for address in seen)
    assert MARKUP in Page(browser.get("/console/search", params={"q": MARKUP})).text
    assert "Only count what would go." in seen["/docs"].text


def test_the_search_takes_words_in_any_order_or_an_id(copies):
    api, browser = copies.api(), copies.browser(copies.key())
    api.store("can I return these boots", "Within 14 days.")
    api.store("is 100% cotton warm", "Not very. Хлопок (Ägypten) [1]")
    hit = api.get("can I return these boots please")

    def found(q):
        return Page(browser.get("/console/search", params={"q": q}, follow_redirects=True)).text

    for q in ["PLEASE boots?", "days within", hit["hit_id"], hit["entry_id"]]:
        assert "Within 14 days." in found(q)
        assert "cotton" not in found(q)
    assert "boots" not in found("%")
    assert "cotton" in found("хлопок (äGYPTEN)")
    assert "Nothing in the cache has all" in found("boots cotton")
    api.store("what should I wear", "Some boots.")
    assert found("boots").index("Within 14 days.") < found("boots").index("Some boots.")


def test_a_question_is_tried_in_a_context_and_leaves_no_trace(copies):
    api, browser = copies.api(), copies.browser(copies.key())
    api.store("can I return these boots", "Within 14 days.", context="a system prompt")
    api.store("where is the shop")
    api.store("when is it open")
    before, form = api.stats(), {"form_token": form_token(browser)}
    larger, smaller = Page(browser.get("/console/try")).options

    def tried(question, beside, status=200):
        data = form | {"question": question, "beside": beside}
        return Page(browser.post("/console/try", data=data), status).text

    assert "Within 14 days." in tried("can I return these boots please", smaller)
    assert "No stored question comes close" in tried("can I return these boots please", larger)
    assert "is personal" in tried("my card is 4111 1111 1111 1111", smaller, 400)
    assert "have changed" in tried("where is the shop", 1, 400)
    assert api.stats() == before
    assert "Nothing in the cache" in browser.get("/console/search?q=please").text


def test_a_wrong_address_gets_a_page_that_says_why(copies):
    browser = copies.browser(copies.key())
    for address, status, cause in [
        ("?days=0", 400, "days:"),
        ("?tenant=%00", 400, "NUL"),
        ("/search?q=%00", 400, "NUL"),
        ("/search?source=%00", 400, "NUL"),
        ("/entries/x", 400, "entry_id:"),
        (f"/entries/{10**30}", 404, "not in the cache"),
        ("/hits/%00", 404, "not in the cache"),
        (f"/try?beside={10**30}", 200, "No answer is stored"),
        ("/purge", 400, "either an entry_id or a source"),
        ("/purge?entry_id=-1", 400, "entry_id must be"),
        ("/nothing", 404, "Not found"),
    ]:
        assert cause in Page(browser.get(f"/console{address}"), status).text


def test_an_excerpt_shows_the_words_that_were_searched_for():
    assert excerpt("a " * 500 + "<Boots>" + " z" * 500, ["boots"], 20) == (
        "…a a &lt;<mark>Boots</mark>&gt; z z z z…"
    )
