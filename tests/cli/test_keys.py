import json

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from askonce.admin.keys import hash_of, id_of


def test_a_key_is_printed_once_and_stored_as_a_hash(askonce, sql):
    [key] = askonce("keys", "create", "--tenant", "acme", "--label", "shop").stdout.splitlines()
    askonce("keys", "create", "--all-tenants", "--allow", "stats,questions")
    assert (hash_of(key),) in sql("SELECT hash FROM askonce.keys")
    assert key[-64:] not in str(sql("SELECT * FROM askonce.keys")) + askonce("keys", "list").output
    listed = json.loads(askonce("keys", "list", "--json").stdout)
    assert [(each["tenant"], each["permissions"]) for each in listed] == [
        ("acme", ["get", "proxy", "purge", "put", "questions", "report", "stats"]),
        (None, ["questions", "stats"]),
    ]
    assert askonce("keys", "revoke", key).stdout == f"Revoked {id_of(key)}.\n"
    assert sql("SELECT id FROM askonce.keys WHERE revoked_at IS NOT NULL") == [(id_of(key),)]


def test_mistakes_are_explained(askonce):
    assert "--all-tenants" in askonce("keys", "create", exits=2).stderr
    assert "'read'" in askonce("keys", "create", "--tenant", "a", "--allow", "read", exits=2).stderr
    assert "blank" in askonce("keys", "create", "--tenant", "", exits=2).stderr
    assert "no key" in askonce("keys", "revoke", "ak_1", exits=2).stderr


@pytest.mark.one_node
def test_a_role_that_may_write_every_table_cannot_make_or_change_a_key(askonce, url, sql):
    key = askonce("keys", "create", "--tenant", "acme").stdout.strip()
    sql(f"CREATE ROLE {id_of(key)} LOGIN PASSWORD 'pw' IN ROLE pg_read_all_data, pg_write_all_data")
    role_url = make_conninfo(url, user=id_of(key), password="pw")
    for command in (["create", "--all-tenants"], ["revoke", key]):
        assert "Only the role" in askonce("keys", *command, "--url", role_url, exits=2).stderr
    with psycopg.connect(role_url) as role, pytest.raises(psycopg.Error, match="Only the role"):
        role.execute("UPDATE askonce.keys SET only_tenant = NULL")
