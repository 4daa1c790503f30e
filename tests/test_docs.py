"""The documentation's examples run, and its links lead somewhere.

A ```python block that needs a GPU or a file of the reader's is skipped if the line before it is a
comment such as <!-- not run: needs a GPU -->. In the tutorial and the recipes, the `gpumod`
commands run too.
"""

import re
import shlex
import sys
from pathlib import Path
from urllib.parse import unquote

import matplotlib
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot

from gpumod import cli
from tests.optional import optional

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("benchmarks/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
RECIPES = ROOT / "docs/recipes.md"
MARKDOWN = MarkdownIt().enable("table")


def examples(text):
    """Each block that should run, padded so that a traceback gives its line in the page."""
    blocks = [token for token in unmarked_blocks(text) if token.info.strip() == "python"]
    return ["\n" * (token.map[0] + 1) + token.content for token in blocks]


def unmarked_blocks(text):
    lines = ["", *text.splitlines()]
    return [
        token
        for token in MARKDOWN.parse(text)
        if token.type == "fence" and not re.fullmatch(r"<!--.*-->", lines[token.map[0]].strip())
    ]


def anchors(text):
    """The fragment of each heading, as GitHub spells it."""
    tokens = MARKDOWN.parse(text)
    titles = [tokens[at + 1].content for at, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    inline = [child for t in MARKDOWN.parse(page.read_text("utf-8")) for child in t.children or ()]
    links = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [link for link in links if link and ":" not in link and not resolves(page, link)]


def resolves(page, link):
    path, _, fragment = unquote(link).partition("#")
    target = page.parent / path if path else page
    if fragment and target.suffix == ".md" and target.exists():
        return fragment in anchors(target.read_text("utf-8"))
    return target.exists()


def first_line(text):
    return text.partition("\n")[0]


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@named(
    [
        page
        for page in PAGES
        if page not in (TUTORIAL, RECIPES) and examples(page.read_text("utf-8"))
    ]
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    for code in examples(page.read_text("utf-8")):
        exec(compile(code, page, "exec"), namespace)
    pyplot.close("all")


def follow(text, name, monkeypatch):
    """Run a page's Python blocks and its `gpumod` commands, in their order."""
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    for token in unmarked_blocks(text):
        if token.info == "python":
            exec(compile("\n" * (token.map[0] + 1) + token.content, name, "exec"), namespace)
        for line in re.findall(r"^gpumod .*", token.content, re.M) if token.info == "sh" else ():
            monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
            with pytest.raises(SystemExit, match=r"^0$"):
                cli.run()
    pyplot.close("all")


def test_the_tutorial_leads_to_its_reports_and_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(text := TUTORIAL.read_text("utf-8"), TUTORIAL, monkeypatch)
    named_files = set(re.findall(r"[\w-]+\.(?:html|png|csv|parquet|gexf)", text))
    assert named_files == {file.name for file in tmp_path.iterdir()}


@pytest.mark.parametrize("recipe", RECIPES.read_text("utf-8").split("\n## ")[1:], ids=first_line)
def test_each_recipe_runs_alone(recipe, tmp_path, monkeypatch):
    if recipe.startswith("GraphRAG"):
        assert not examples(recipe)  # tests/nested/test_graphrag.py runs it, on its tables
        return
    if "anndata" in recipe:
        optional("anndata")
    monkeypatch.chdir(tmp_path)
    assert examples(recipe)
    follow(recipe, RECIPES, monkeypatch)


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL) <= 22_000


@named(PAGES)
def test_relative_links_resolve(page):
    assert broken_links(page) == []


def test_only_a_marked_block_is_skipped():
    text = "```python\na\n```\n<!-- not run: needs a GPU -->\n```python\nb\n```\n```python\nc\n```"
    assert examples(text) == ["\na\n", "\n" * 8 + "c\n"]


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `k`\n[a](#the-k) [b](page.md#gone) ![c](gone.png) `[d](code)`")
    assert broken_links(page) == ["page.md#gone", "gone.png"]
