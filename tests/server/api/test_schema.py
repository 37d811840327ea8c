"""Schemathesis makes requests from the OpenAPI document, both valid ones and invalid ones.

ASKONCE_TEST_EXAMPLES sets how many of each kind every operation gets.
"""

import os

import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

EXAMPLES = int(os.environ.get("ASKONCE_TEST_EXAMPLES", "3"))
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


def test_no_request_causes_a_server_error_or_a_reply_that_the_document_lacks(copies, monkeypatch):
    monkeypatch.setattr("askonce.backend.purges.L0_LEASE_S", 0)  # no process holds an L0 here
    api, headers = copies.api(None), {"Authorization": f"Bearer {copies.key(None)}"}
    schema = schemathesis.openapi.from_dict(api.http.get("/openapi.json").json())
    operations = [
        each.ok() for each in schema.include(path_regex="^/v1/cache/").get_all_operations()
    ]
    assert len(operations) > 15
    token, statuses = api.get("can I return it", tenant="acme")["token"], set()

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(st.data())
    def check(operation, mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        if isinstance(case.body, dict) and mode == GenerationMode.POSITIVE:
            # Random bodies would seldom get past these two, and on to the library.
            if "token" in case.body:
                case.body["token"] = token
            elif operation.path != "/v1/cache/purge/all":
                case.body["tenant"] = case.body.get("tenant") or "acme"
        response = case.call(base_url=copies.servers[0].url, headers=headers)
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    for operation in operations:
        for mode in GenerationMode:
            check(operation, mode)
    assert {200, 400} <= statuses
