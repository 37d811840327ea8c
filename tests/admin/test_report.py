from html.parser import HTMLParser

import pytest

from askonce import SemanticCache
from askonce.admin.connection import Selection, reading
from askonce.admin.report import render_report
from askonce.admin.stats import read_statistics
from askonce.html import Axis, bar_chart, line_chart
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
    assert "first" not in report(url, days, tenant="acme").text


def test_a_plain_delete_is_not_shown_as_removing_nothing(url, cache, sql):
    cache.warm(ACME, {"a": answer()})
    sql("DELETE FROM askonce.entries")
    assert "delete en / v1acmenot counted" in report(url).text


def test_statistics_keep_to_their_namespace_tenant_and_period(url, count):
    count("hit", "exact", 3)
    count("miss", "no_match", 1, hours_ago=30)
    count("miss", "no_match", 6, tenant="globex")
    count("hit", "exact", 1000, namespace="other")
    count("stored", "", 1000)
    with reading(url) as connection:
        week = read_statistics(connection, Selection(), days=7)
        day = read_statistics(connection, Selection(tenant="acme"), days=1)
    assert week.total.hit_rate == 0.3
    assert [(t.name, t.hit_rate) for t in week.busiest_tenants] == [("globex", 0), ("acme", 0.75)]
    assert day.total.hit_rate == 1


def test_charts_place_their_points_and_escape_their_labels():
    series = {MARKUP: [(0, 0), (5, 1), (10, 0.5)], "flat": [(0, 0)]}
    lines = line_chart(series, x=Axis(MARKUP), y=Axis("y"), mark=(5, 1, MARKUP))
    assert 'points="68.0,232.0 278.0,12.0 488.0,122.0 "' in lines
    bars = bar_chart({MARKUP: 1, "b": 4})
    assert 'width="25.0%"' in bars
    assert "script" not in Page(lines + bars).tags
    assert "svg" in line_chart({"a": [(0, 0)]}, x=Axis("x"), y=Axis("y")) + bar_chart({"a": 0})
