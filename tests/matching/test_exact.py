import pytest

from askonce.matching import nearly_exact


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("¿Dónde está mi pedido?", "dónde está  mi pedido"),
        ("Où est l’hôtel ?", "ou\u0300 est l'hôtel?"),
        ("Hallo , wo ist mein Paket", "Hallo, wo ist mein Paket?"),
        ("Sind 5 MW viel?", "sind 5 mw viel"),
        ("Sind 500 mg viel?", "SIND 500 MG VIEL"),
        ("我的订单在哪里？", "我的订单在哪里"),
    ],
)
def test_case_spacing_and_closing_punctuation_do_not_matter(a, b):
    assert nearly_exact(a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("¿Cuántos años?", "¿Cuántos anos?"),
        ("Was ist 2²?", "Was ist 22?"),
        ("Was ist 5!", "Was ist 5"),
        ("Was ist 1,5?", "Was ist 1, 5?"),
        ("Welche Maße?", "Welche Masse?"),
        ("Was ist C++?", "Was ist C?"),
        ("?", "!"),
        ("Was macht ls -r?", "Was macht ls -R?"),
        ("Sind 5 mW viel?", "Sind 5 MW viel?"),
    ],
)
def test_anything_else_does(a, b):
    assert not nearly_exact(a, b)
