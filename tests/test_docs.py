"""The examples in the manual run, and its links lead somewhere."""

import doctest
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from making import class_study, lesion_study, save, scene_study
from typer.testing import CliRunner

import sst_napari as sst
from sst_napari.cli.app import app
from sst_napari.model.field.fitting import Recipe
from sst_napari.model.training import fields, plan
from sst_napari.study.settings import read_settings
from sst_napari_plugin.sample_data.synthetic import scene

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plan, "_budget", lambda *_: (1, 10, 10))
    for kind, recipe in fields.RECIPES.items():
        monkeypatch.setitem(fields.RECIPES, kind, replace(recipe, steps=10))
    picture, truths = scene(0, (96, 144))
    for name in ("photo.jpg", "images/first.jpg"):
        save(tmp_path / name, picture)
    for name, labels in zip(("a.png", "b.png", "masks/scene0.png"), truths.values(), strict=False):
        save(tmp_path / name, labels.astype("uint8"))
    scene_study(class_study(tmp_path / "study", 2).folder, 2, ["ana", "bo"])
    if page.name == "samples.md":
        monkeypatch.setattr(fields, "votes_recipe", lambda *_: Recipe(10, (32, 32)))
        lesion_study(tmp_path / "readers", 2), lesion_study(tmp_path / "unseen", 1)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("study.toml").write_text(code, "utf-8")
            assert read_settings(tmp_path).model_fields_set
        else:
            for line in code.splitlines():
                program, *words = shlex.split(line)
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert (program, result.exit_code) == ("sst-napari", 0), result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]


def test_the_reference_has_every_export():
    documented = re.findall(r"auto\w+:: (\w+)", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert set(sst.__all__) <= set(documented)


@pytest.mark.parametrize("name", sst.__all__)
def test_examples_in_docstrings_run(name):
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(getattr(sst, name)):
        assert not runner.run(test).failed
