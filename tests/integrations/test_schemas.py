"""Each costly schema here would run for years, so a check with no bound hangs the test."""

import pytest

from askonce.integrations import schemas
from askonce.integrations.schemas import fits

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
BACKTRACKS, NEARLY = "^(a+)+$", "a" * 80 + "!"
DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(80)} | {"80": {}}


@pytest.mark.parametrize("draft", [{}, DRAFT_7])
def test_an_ordinary_schema_is_checked_in_full(draft):
    schema = draft | {
        "$defs": {"code": {"type": "string", "pattern": r"^\p{Lu}{2}-\d+$"}},
        "properties": {
            "pattern": {"$ref": "#/$defs/code"},
            "parts": {"items": {"$ref": "#"}, "uniqueItems": True},
        },
    }
    assert fits({"pattern": "ÉU-1", "parts": [{"pattern": "US-2"}, {}]}, schema)
    assert not fits({"parts": [{"pattern": "us-2"}]}, schema)
    assert not fits({"parts": [{"a": 1, "b": 2}, {"b": 2, "a": 1}]}, schema)


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (NEARLY, {"pattern": BACKTRACKS}),
        ([NEARLY], {"items": DRAFT_7 | {"pattern": BACKTRACKS}}),
        ({NEARLY: 1}, {"patternProperties": {BACKTRACKS: {}}}),
        (1, {"$defs": DOUBLING, "$ref": "#/$defs/0"}),
        (1, {"$defs": DOUBLING, "not": {"$ref": "#/$defs/0"}}),
        (1, {"$ref": "#"}),
        (1, {"description": "x" * 600_000}),
        (1, {"multipleOf": 0}),
        ("a", {"pattern": "("}),
    ],
)
def test_nothing_fits_a_schema_that_is_wrong_or_too_much_work(monkeypatch, value, schema):
    monkeypatch.setattr(schemas, "_MOST_SECONDS", 0.05)
    assert not fits(value, schema)
