import re
import shlex
from pathlib import Path

import pytest

from commands import run

ROOT = Path(__file__).parents[1]
WALKTHROUGH = ROOT / "docs/walkthrough.md"
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if page != WALKTHROUGH
    and (
        examples := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    )
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(EXAMPLES[page]), names)
    assert names.keys() & {"recipe", "detector"}


def test_the_walkthrough_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    blocks = re.findall(r"```(\w+)\n(.*?)```", WALKTHROUGH.read_text(encoding="utf-8"), re.DOTALL)
    for language, text in blocks:
        if language == "python":
            exec(text, names)
        elif language == "toml":
            Path("customer.toml").write_text(text)
        else:
            command, shown = text.split("\n", 1)
            run(*shlex.split(command.removeprefix("$ flawline ")))
            printed = "".join(capsys.readouterr()).replace("\\", "/")
            assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.DOTALL)
    assert len(names["results"]) == 5 and Path("graded/results.csv").exists()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
