import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from askonce.admin.doctor import diagnose
from tests.support import ACME, answer, eventually

pytestmark = pytest.mark.one_node


def problems(url, **options):
    checks = diagnose(url, **options)
    assert all(check.fix for check in checks if check.status != "ok")
    return {
        check.name: check for check in checks if check.status != "ok" and check.name != "models"
    }


def test_a_healthy_database_passes_every_check(url):
    names = [check.name for check in diagnose(url)]
    assert names == ["connection", "versions", "schema", "grants", "bloat", "models"]
    assert problems(url) == {}


def test_a_missing_schema_is_named_and_left_missing(make_database):
    url = make_database()
    for _ in range(2):
        assert problems(url)["schema"].fix == "Run: askonce db upgrade"


def test_a_newer_schema_asks_for_a_newer_release(url, sql):
    sql("UPDATE askonce.alembic_version SET version_num = '9999'")
    assert "Install that release" in problems(url)["schema"].fix


def test_a_role_that_does_not_exist_yet_gets_made_by_the_fix(url, sql):
    fix = problems(url, role="new reader", read_only=True)["grants"].fix
    sql(fix.partition("\n")[2])
    assert problems(url, role="new reader", read_only=True) == {}
    assert "lacks INSERT on" in problems(url, role="new reader")["grants"].found


def test_dead_rows_are_bloat(url):
    with psycopg.connect(url) as connection:  # which reports its changes when it closes
        connection.execute("""ALTER TABLE askonce.marks SET (autovacuum_enabled = off);
            INSERT INTO askonce.marks SELECT generate_series(1, 11000);
            DELETE FROM askonce.marks""")
    bloat = eventually(lambda: problems(url).get("bloat"))
    assert bloat.fix == "Run: VACUUM ANALYZE askonce.marks;"


def test_entries_that_nobody_sweeps_are_bloat(url, cache, sql):
    cache.warm(ACME, {"a": answer()})
    cache.close()
    sql("UPDATE askonce.entries SET expires_at = now() - interval '1 day'")
    assert problems(url)["bloat"].fix == "Run: askonce sweep"


def test_a_wrong_password_is_not_repeated(url):
    checks = diagnose(make_conninfo(url, password="hunter2"))
    assert checks[0].status == "failed"
    assert "hunter2" not in repr(checks)


def test_missing_models_are_reported_and_not_downloaded(url, monkeypatch, tmp_path):
    monkeypatch.setattr("askonce.inference.folders.cache_folder", lambda: tmp_path)
    models = diagnose(url)[-1]
    assert (models.status, "load_models" in models.fix) == ("warning", True)
    assert not any(tmp_path.iterdir())
