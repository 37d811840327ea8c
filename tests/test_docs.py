"""Every Python example in the manual runs, and every link in it leads somewhere."""

import ast
import asyncio
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

from askonce import Reason

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


async def run_examples(page):
    names = {"__name__": "example"}
    for example in examples(page):
        code = compile(example, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(outcome := eval(code, names)):
            await outcome


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_of_a_page_run(page, url, tmp_path, monkeypatch):
    from tests.integrations.provider import serving  # not there when this file runs a page

    monkeypatch.setenv("ASKONCE_DATABASE_URL", url)
    with serving():
        run = subprocess.run(
            [sys.executable, __file__, page], cwd=tmp_path, capture_output=True, text=True
        )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_troubleshooting_explains_every_reason():
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    assert [reason for reason in Reason if f"`{reason}`" not in page] == []


if __name__ == "__main__":
    asyncio.run(run_examples(Path(sys.argv[1])))
