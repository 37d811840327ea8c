from askonce.admin.connection import Selection, reading
from askonce.admin.stats import read_statistics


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
