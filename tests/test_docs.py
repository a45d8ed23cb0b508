import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(EXAMPLES[page]), names)
    assert names.keys() & {"recipe", "detector"}
