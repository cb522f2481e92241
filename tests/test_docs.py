import re
import shlex
from pathlib import Path

import pytest
from cogapp import Cog

import gsmloc_core

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_command_reference_is_current():
    assert Cog().main(["cog", "--check", str(ROOT / "docs/commands.md")]) == 0, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_first_site_page_runs_as_written(gsmloc, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/first-site.md").read_text(encoding="utf-8")
    for block in re.findall(r"(?s)```sh\n(.*?)```", page):
        for line in block.splitlines():
            result = gsmloc(*shlex.split(line)[1:])
    assert result.out.count(",room2,") > 45
    exec(re.findall(r"(?s)```python\n(.*?)```", page)[0], {})
    assert "room2" in capfd.readouterr().out


@pytest.mark.parametrize("module", [gsmloc_core, gsmloc_core.toolkit])
def test_every_public_name_is_listed_and_can_be_imported(module):
    page = (ROOT / "docs" / "toolkit.md").read_text("utf-8")
    for name in set(module.__all__) - {"toolkit"}:
        assert f"`{name}`" in page
        assert getattr(module, name) is not None
