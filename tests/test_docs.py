"""The manual's examples run as they are written, and its links lead somewhere."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import toy

import secondguess

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def follow(cli, no_report, tmp_path, monkeypatch):
    """Run a page's commands in a folder that has the files they name."""
    monkeypatch.chdir(tmp_path)
    toy.write_csv(tmp_path / "tickets.csv", toy.tickets(600))
    toy.write_csv(tmp_path / "new.csv", [row[:1] for row in toy.tickets(40, seed=1)], ["text"])
    toy.log(900).to_csv("log.csv", index=False)
    toy.log(40, seed=1).drop(columns="label").to_csv("today.csv", index=False)

    def run(page, *small):
        commands = [shlex.split(line)[1:] for line in blocks(page, "sh")[0].splitlines()]
        return [cli(*words, *(small if words[0] == "run" else ())) for words in commands]

    return run


def test_from_a_log_to_decisions(follow):
    follow("audit.md")
    decided = pd.read_csv("decided.csv")
    assert decided["prediction"].tolist() == pd.read_csv("today.csv")["prediction"].tolist()
    assert set(decided["decision"]) == {"accept", "review"}
    names = {"secondguess": secondguess, "frame": toy.log(300), "texts": ["refund"]}
    names["theirs"] = lambda texts: ["billing" if "refund" in text else "login" for text in texts]
    with pytest.warns(UserWarning, match="cannot be certified"):
        exec(blocks("audit.md", "python")[0], names)
    assert names["decided"]["prediction"].tolist() == ["billing"]


def test_from_a_labelled_file_to_decisions(follow):
    assert "Estimated accuracy" in follow("your-data.md", *toy.SMALL)[-1].out
    assert (len(pd.read_excel("suspects.xlsx")), len(pd.read_csv("decided.csv"))) == (600, 40)


def test_a_new_classifier(follow, plugin, tmp_path):
    """The example is a released one, so it must not change."""
    released = (ROOT / "tests/saved/plugin.txt").read_text()
    assert blocks("architecture.md", "python")[0] == released
    plugin("by_length", released)
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/by_length.yaml").write_text(blocks("architecture.md", "yaml")[0].partition("\n")[2])
    toy.write_csv(
        tmp_path / "tickets.csv",
        [(text + " and so on" * 9 * (label == "login"), label) for text, label in toy.tickets(300)],
    )
    assert "login" not in follow("architecture.md")[1].out
    assert secondguess.load("outputs/mine").predict(["my " * 40])[0].prediction == "login"


@pytest.mark.parametrize("name", ["api", "explain.explanation", "risk.bounds"])
def test_the_docstrings_examples(name, follow, run):
    shutil.copytree(run, "outputs/tickets")
    module = importlib.import_module(f"secondguess.{name}")
    failed, attempted = doctest.testmod(module, extraglobs={"model": secondguess.load(run)})
    assert (failed, attempted > 1) == (0, True)


def test_every_public_function_has_an_example():
    methods = [one for name, one in vars(secondguess.Predictor).items() if name[0] != "_" and callable(one)]
    functions = [getattr(secondguess, name) for name in secondguess.__all__ if name.islower()]
    assert [one for one in methods + functions if ">>>" not in one.__doc__] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles]
