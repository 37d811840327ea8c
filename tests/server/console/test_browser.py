"""A support lead's job, from a complaint to its fix, in a real browser."""

import shutil

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
BUSINESS = "how much is the business plan per month"
ENTERPRISE = "how much is the enterprise plan per month"


@pytest.fixture
def page():
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_page(viewport={"width": 375, "height": 700})
        browser.close()


def test_a_support_lead_finds_a_wrong_answer_marks_it_and_purges_its_source(copies, page):
    def press(role, name):
        with page.expect_navigation():
            page.get_by_role(role, name=name).click()
        assert page.evaluate("document.documentElement.scrollWidth") == 375, "it overflows a phone"
        return page.locator("main").inner_text()

    api, key, blocked = copies.api(), copies.key(), []
    api.store(BUSINESS, f"It costs $20. See https://acme.test/{'x' * 200}", ["prices"])
    assert api.get(ENTERPRISE)["hit"]
    page.on("console", lambda said: "Security Policy" in said.text and blocked.append(said.text))

    page.goto(f"{copies.servers[0].url}/console")
    page.get_by_label("Key").fill(key)
    assert "50.0%" in press("button", "Log in")
    assert key not in page.url

    press("link", "Search")
    page.get_by_role("searchbox").fill("Enterprise plan")
    press("button", "Search")
    served = press("link", ENTERPRISE)
    for expected in [BUSINESS, "It costs $20.", "% alike", "It would get this answer again"]:
        assert expected in served
    assert page.locator("mark").all_inner_texts() == ["enterprise", "business"]

    assert "It would not get this answer" in press("button", "Mark wrong")
    assert api.get(ENTERPRISE)["reason"] == "reported_wrong"

    press("link", "Try another wording")
    page.get_by_label("Question").fill(f"{BUSINESS} please")
    assert "would be answered from the cache" in press("button", "Try it")

    press("link", BUSINESS)
    press("link", "Purge the source prices")
    assert "Purged 1 answer" in press("button", "Purge 1 answer")
    assert not api.get(BUSINESS)["hit"]
    assert "Log in" in press("button", "Log out")
    assert blocked == []
