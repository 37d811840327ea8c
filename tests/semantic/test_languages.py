"""A scope's language picks the embedder, and decides who judges a rewording."""

import pytest

from askonce import Reason, make_scope
from askonce.embedding.bundled import ENGLISH
from askonce.embedding.choice import OTHER_LANGUAGES
from askonce.scope import language_code
from tests.support import ACME, answer

GERMAN = make_scope("acme", "de-DE", "v1")
SWAHILI = make_scope("acme", "sw", "v1")
ADDRESS = "Wie kann ich meine Lieferadresse ändern?"
FORGOT, REWORDED = "Wie setze ich mein Passwort zurück?", "Wie kann ich mein Passwort zurücksetzen?"


@pytest.mark.parametrize("language", ["es", "es-MX", "ES_es", "Spanish", "spa", "Español"])
def test_a_language_is_known_by_its_tag_or_its_name(language):
    assert language_code(language) == "es"


def test_one_cache_embeds_each_language_with_a_model_that_reads_it(open_cache, sql):
    cache = open_cache(check=False)
    cache.warm(ACME, {"How do I reset my password?": answer()})
    cache.warm(GERMAN, {FORGOT: answer()})
    assert dict(sql("SELECT language, embedder FROM askonce.entries")) == {
        "en": ENGLISH,
        "de-DE": OTHER_LANGUAGES,
    }
    assert cache.get(GERMAN, REWORDED).reason == Reason.SIMILAR


def test_by_default_a_rewording_hits_and_a_look_alike_misses_in_another_language(open_cache):
    cache = open_cache()
    cache.warm(GERMAN, {FORGOT: answer()})
    assert cache.get(GERMAN, "hallo, wie kann ich mein passwort zurucksetzen").hit
    look_alike = cache.get(GERMAN, "Wie setze ich meinen Router zurück?")
    assert look_alike.reason == Reason.DIFFERENT_QUESTION


def test_an_entry_that_the_english_model_embedded_is_served_replaced_and_purged(open_cache, sql):
    """Version 0.1 embedded every language with the English model."""
    earlier, cache = open_cache(embedder=ENGLISH, check=False), open_cache(check=False)
    assert (
        earlier.warm(GERMAN, {FORGOT: answer("old"), ADDRESS: answer("Im Konto unter Adressen.")})
        == 2
    )
    hit = cache.get(GERMAN, FORGOT)
    assert (hit.reason, hit.answer) == (Reason.EXACT, "old")

    assert cache.put(cache.get(GERMAN, FORGOT, refresh=True), answer("new"))
    assert sql("SELECT answer FROM askonce.entries ORDER BY 1") == [
        ("Im Konto unter Adressen.",),
        ("new",),
    ]
    assert cache.invalidate_source("policy") == 2
    assert not cache.get(GERMAN, ADDRESS).hit


def test_a_tenants_setting_binds_every_language(open_cache):
    cache = open_cache(check=False)
    cache.warm(GERMAN, {FORGOT: answer()})
    cache.apply_setting("acme", (0.9999, 0))
    assert cache.get(GERMAN, REWORDED).reason == Reason.NO_MATCH


def test_a_language_that_no_model_reads_goes_to_the_verifier(open_cache):
    stored, reworded = "Ninawezaje kubadilisha nenosiri langu?", "Nabadilishaje nenosiri langu?"
    cache = open_cache()
    cache.warm(SWAHILI, {stored: answer()})
    assert cache.get(SWAHILI, reworded).reason == Reason.LANGUAGE_NOT_COVERED
    assert open_cache(verifier=lambda *_: True).get(SWAHILI, reworded).reason == Reason.SIMILAR
    refused = open_cache(verifier=lambda *_: False).get(SWAHILI, reworded)
    assert refused.reason == Reason.DIFFERENT_QUESTION


def test_load_models_takes_a_list_of_languages(open_cache):
    with pytest.raises(ValueError, match="bare string"):
        open_cache().load_models("de")
