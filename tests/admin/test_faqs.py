import pytest

from askonce.admin.faqs import import_faqs
from tests.support import ACME, WORDS


@pytest.fixture
def load(url, tmp_path):
    def run(text, **options):
        file = tmp_path / "faqs.csv"
        file.write_text(text, encoding="utf-8")
        return import_faqs(url, file, ACME, embedder=WORDS["embedder"], **options)

    return run


def test_faqs_warm_the_cache_and_replace_older_answers(load, cache, sql):
    load("question,answer\ncan I return it,No")
    counts = load(
        "Question,Answer,Sources,Personal\n"
        "can I  return it,Maybe,,\n"
        "can I return it,Yes,returns; faq,\n"
        'is it free,No,"[""a, b""]",no\n'
        "where is my parcel,Leeds,,yes\n",
        ttl_s=60,
    )
    assert counts == {"imported": 2, "personal": 1, "repeated": 1}
    assert cache.get(ACME, "can I return it please").answer == "Yes"
    assert sql("SELECT sources, ttl_s FROM askonce.entries ORDER BY id") == [
        (["returns", "faq"], 60),
        (["a, b"], 60),
    ]


@pytest.mark.parametrize(
    ("header", "last", "cause"),
    [
        ("sources", 'q,a,"x, y"', "one id or several"),
        ("sources", "q,a,{returns}", "not a list of ids"),
        ("sources", 'q,a,"{""returns"": ""hash""}"', "not a list of ids"),
        ("sources", "q,a,[1]", "source id must be a string"),
        ("sources", "q,,x", "no value for answer"),
        ("tenant", "q,a,globex", "tenant is 'globex', not 'acme'"),
        ("personal", "q,a,maybe", "personal is 'maybe'"),
        ("askonce_export", "q,a,1", "this is an export"),
    ],
)
def test_one_bad_row_writes_nothing(load, sql, header, last, cause):
    with pytest.raises(ValueError, match=f"line 602: .*{cause}"):
        load(f"question,answer,{header}\n" + "fine,yes,\n" * 600 + last)
    assert sql("SELECT count(*) FROM askonce.entries") == [(0,)]
