from askonce.admin.connection import opened
from askonce.admin.keys import DEFAULT_PERMISSIONS, revoke_key
from tests.server.copies import form_token
from tests.support import eventually

PURGE = "/console/purge?source=policy"


def test_a_login_holds_on_every_copy_until_its_key_is_revoked(copies):
    browser, elsewhere, key = copies.browser(), copies.browser(copy=1), copies.key()
    asked = browser.get("/console/search?q=boots")
    assert asked.status_code == 401
    assert 'name="then" value="/console/search?q=boots"' in asked.text
    assert browser.post("/console/login", data={"key": key[:-1]}).status_code == 401

    logged_in = browser.post("/console/login", data={"key": key, "then": "/console/search?q=boots"})
    assert logged_in.headers["location"] == "/console/search?q=boots"
    cookie = logged_in.headers["set-cookie"]
    assert key[-20:] not in cookie
    assert "HttpOnly" in cookie
    elsewhere.cookies = browser.cookies
    for path in ["/console", "/docs", "/openapi.json"]:
        assert elsewhere.get(path).status_code == 200
    assert elsewhere.get("/v1/cache/stats").status_code == 401

    with opened(copies.database_url) as connection:
        revoke_key(connection, key)
    eventually(lambda: elsewhere.get("/docs").status_code == 401)


def test_a_login_expires_ends_at_logout_and_leads_only_to_our_pages(copies, monkeypatch):
    browser, over_https = copies.browser(), {"origin": "https://a.test", "host": "a.test"}
    login = {"key": copies.key(), "then": "//elsewhere.test"}
    secure = copies.browser().post("/console/login", data=login, headers=over_https)
    assert "Secure" in secure.headers["set-cookie"]
    assert browser.post("/console/login", data=login).headers["location"] == "/console"
    with monkeypatch.context() as patch:
        patch.setattr("askonce.server.console.login._LASTS_S", 0)
        eventually(lambda: browser.get("/docs").status_code == 401)
    browser.post("/console/logout", data={"form_token": form_token(browser)})
    assert browser.get("/docs").status_code == 401


def test_another_site_can_neither_act_nor_log_a_browser_in(copies):
    api, key = copies.api(), copies.key()
    api.store("can I return these boots")
    browser = copies.browser(key)
    form = {"form_token": form_token(browser)}
    for headers in [
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"origin": "http://elsewhere.test"},
        {"origin": "null"},
    ]:
        assert browser.post(PURGE, data=form, headers=headers).status_code == 403
        assert browser.post("/console/login", data={"key": key}, headers=headers).status_code == 403
    for forged in [{}, {"form_token": "é"}, {"form_token": form_token(copies.browser(key))}]:
        assert browser.post(PURGE, data=forged).status_code == 403
    assert "Purge 1 answer" in browser.get(PURGE).text
    assert api.get("can I return these boots")["hit"]
    assert browser.post(PURGE, data=form, headers={"origin": copies.servers[0].url}).is_redirect
    assert not api.get("can I return these boots")["hit"]


def test_a_key_that_may_not_read_questions_gets_only_the_figures(copies):
    api = copies.api()
    api.store("can I return these boots")
    entry_id = api.get("can I return these boots")["entry_id"]
    with_default_key = copies.browser(copies.key(permissions=DEFAULT_PERMISSIONS))
    for path in ["", "/search?q=boot"]:
        assert "return these" in with_default_key.get(f"/console{path}").text
    browser = copies.browser(copies.key(permissions=DEFAULT_PERMISSIONS - {"questions"}))
    overview = browser.get("/console").text
    assert "50.0%" in overview
    assert "boots" not in overview
    for path in ["search", "try", f"entries/{entry_id}"]:
        assert browser.get(f"/console/{path}").status_code == 403
