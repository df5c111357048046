"""The manual's examples run as they are written, and its links lead somewhere."""

import doctest
import importlib
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import toy

import secondguess

ROOT = Path(__file__).parents[1]
LIFE = [("backlog.csv", 500, 4), ("sample.csv", 500, 5), ("week.csv", 1000, 6)]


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


def test_a_model_through_its_life(follow, cli):
    """The reviewers' part is played from the true labels."""
    weeks = {name: pd.DataFrame(toy.tickets(count, seed), columns=["text", "label"]) for name, count, seed in LIFE}
    for name, rows in weeks.items():
        rows.assign(date=pd.date_range("2024-01-01", periods=len(rows), freq="20min")).drop(columns="label").to_csv(
            name, index=False
        )
    truth = dict(pd.concat(weeks.values()).to_numpy())

    def fill(path, chosen=lambda rows: rows.index >= 0):
        rows = pd.read_csv(path)
        rows.assign(label=rows["text"].map(truth).where(chosen(rows))).to_csv(path, index=False)

    label, train, decide, check, retrain = (
        [shlex.split(line)[1:] for line in block.splitlines()] for block in blocks("lifecycle.md", "sh")[:5]
    )
    while not (found := json.loads(cli(*label[0], "--json").out))["done"]:
        fill(found["file"])
    weeks["sample.csv"].to_csv("sample.csv", index=False)
    for words in (*train, *decide):
        cli(*words)
    fill("decided.csv", lambda rows: (rows["decision"] == "review") | rows["spot_check"])
    assert "an error rate of 5%" in cli(*check[0], fails=None).out.splitlines()[0]
    pd.concat([pd.read_csv("outputs/labelling/labelled.csv"), weeks["sample.csv"]]).to_csv("more.csv", index=False)
    assert "the old one" in [cli(*words) for words in retrain][-1].out
    assert len(pd.read_csv("errors.csv")) > 10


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


@pytest.mark.parametrize("name", ["api", "serving.predictor", "explain.explanation", "guarantee.bounds"])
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
