from html.parser import HTMLParser

import pytest

from askonce import SemanticCache
from askonce.admin.connection import Selection, reading
from askonce.admin.report import render_report
from tests.support import ACME, WORDS, answer

MARKUP = "<script>alert(1)</script><img src=x>{{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        assert not {"src", "href"} & dict(attrs).keys()
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def report(url, days=7, **selection):
    with reading(url) as connection:
        return Page(render_report(connection, Selection(**selection), days))


def test_an_empty_report_says_so(url):
    page = report(url)
    assert "svg" not in page.tags
    assert "Nothing to show yet" in page.text


@pytest.mark.parametrize("days", [1, 90])
def test_a_full_report_plots_everything_and_keeps_markup_as_text(url, count, days):
    scope = (MARKUP, "en", MARKUP)
    with SemanticCache(url=url, verifier=lambda *_: False, **WORDS) as cache:
        for question in [f"first {MARKUP}", f"first {MARKUP}", f"second {MARKUP}"]:
            cache.ask(scope, question, lambda _: answer(MARKUP, tokens=1234))
        cache.invalidate_source(MARKUP)
    count("sample", "agreed", 90, hours_ago=3)
    count("sample", "disagreed", 10)
    page = report(url, days)
    assert page.tags.count("figure") == 5
    assert "script" not in page.tags
    for expected in [f"second {MARKUP}", f"source {MARKUP}", "33.3%", "1,234", "5.5% and 17.4%"]:
        assert expected in page.text
    assert f"second {MARKUP}" not in report(url, days, tenant="acme").text


@pytest.mark.one_node
def test_a_plain_delete_is_not_shown_as_removing_nothing(url, cache, sql):
    cache.warm(ACME, {"a": answer()})
    sql("DELETE FROM askonce.entries")
    assert "delete en / v1acmenot counted" in report(url).text
