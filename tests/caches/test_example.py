import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "rag_pipeline.py"


def test_the_pipeline_repeats_only_the_work_that_a_change_outdates(url, monkeypatch, capsys):
    monkeypatch.setenv("ASKONCE_DATABASE_URL", url)
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    _, again, reworded, edited, _, rotated = capsys.readouterr().out.splitlines()
    assert again.endswith("14 days. [all cached]")
    assert reworded.endswith("14 days. [all cached]")
    assert edited.endswith("30 days. [embedded 1, generated 1, searched 1]")
    assert rotated.endswith("our support team [generated 1]")
