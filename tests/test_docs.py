"""The manual is complete, and each page's Python blocks run, in order and in one namespace."""

import inspect
import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import fastreg

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
PAGES = [
    pytest.param(page, marks=[pytest.mark.slow] if page.name == "large-data.md" else [])  # Dask
    for page in (*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")))
]


def leads_somewhere(page, file, anchor):
    target = page.parent / file if file else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = HEADING.findall(target.read_text(encoding="utf-8"))
    return anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_resolve(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert [link for link in LINK.findall(text) if not leads_somewhere(page, *link)] == []
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.findall(text):
        exec(compile(block, page.name, "exec"), namespace)
    pyplot.close("all")


def test_the_readme_lists_every_page():
    linked = LINK.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= dict(linked).keys()


def test_the_reference_has_every_public_name_and_option():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))
    modules = fastreg, fastreg.distributed, fastreg.linear_model, fastreg.online
    names = {name for module in modules for name in module.__all__}
    for public in (getattr(fastreg, name) for name in fastreg.__all__):
        if inspect.isfunction(public):
            names.update(inspect.signature(public).parameters)
    assert names - quoted == set()


def test_no_advice_installs_the_unrelated_package_of_our_name():
    files = [*ROOT.glob("*.md"), *ROOT.glob("*/*.md"), *ROOT.glob("fastreg/**/*.py")]
    advice = re.compile(r"install\W+fastreg|fastreg\[")
    assert [file.name for file in files if advice.search(file.read_text(encoding="utf-8"))] == []
