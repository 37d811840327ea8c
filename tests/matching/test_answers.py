"""The default comparator. The pairs in answer_pairs.tsv are model-written and model-labelled."""

from pathlib import Path

import pytest

from askonce.matching.answers import answers_agree
from askonce.tables import read_rows


@pytest.mark.parametrize(
    ("cached", "fresh", "agree"),
    [
        ("Yes, it ships to Spain.", "No, it ships to Spain from next spring.", False),
        ("You can return it.", "You can't return it.", False),
        ("It is enabled by default.", "It is disabled by default.", False),
        ("You have 30 days.", "You have fourteen days.", False),
        ("It costs $20.", "It costs €20.", False),
        ("The capital is Canberra.", "The capital is Sydney.", False),
        ("Reset it on the login page.", "Invoices come by email.", False),
        ("You have two weeks to cancel.", "Orders can be cancelled within 14 days.", True),
        ("Jane Austen wrote it.", "It was written by Jane Austen in 1813.", True),
        ("No, we don't ship there.", "Sadly, we do not ship to that country.", True),
        ("1. Open Billing.\n2. Pick a plan [3].", "Step 4: pick a plan under **Billing**.", True),
        ("三十天内可以退货。", "三十天内可以退货", True),
    ],
)
def test_wording_may_differ_but_facts_may_not(cached, fresh, agree):
    assert answers_agree(cached, fresh) is agree
    assert answers_agree(fresh, cached) is agree


@pytest.mark.parametrize("agree", [True, False])
def test_it_is_right_about_most_answers_of_each_kind(agree):
    rows = read_rows(Path(__file__).with_name("answer_pairs.tsv"), ["agree", "cached", "fresh"])
    said = [answers_agree(r["cached"], r["fresh"]) for r in rows if r.flag("agree") is agree]
    print(f"{said.count(agree)} of {len(said)} pairs with agree={agree}")
    assert said.count(agree) >= 0.8 * len(said) > 0
