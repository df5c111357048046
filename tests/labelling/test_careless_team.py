"""A team makes slips in any order. It must end with a careful team's labels, and never type a label in vain."""

import json
import random
import shutil
from functools import cache
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
import toy
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from secondguess.labelling import folder, sheets, source
from secondguess.labelling.progress import Progress

WORDS = {"billing": "invoice refund", "delivery": "parcel courier", "login": "password locked"}
TOPICS = [random.Random(line).choice([*WORDS]) for line in range(160)]
TEXTS = [f"café {WORDS[topic]} {WORDS[topic]} no. {line}" for line, topic in enumerate(TOPICS)]
SHEET, TYPED = Path("out/review.csv"), Path("out/typed.csv")


class Team:
    """Each public method is a slip. A team that is refused undoes the slip that the refusal names."""

    def __init__(self, cli, goal):
        shutil.rmtree("out", ignore_errors=True)
        self._cli, self._goal = cli, goal
        self._truth = pd.Series(TOPICS, index=range(2, 162))  # by line
        self._given = {}  # the lines whose label was saved for good
        self._copies = []  # of every file that was saved
        self._words = []
        self._call()

    def _run(self, fails):
        return self._cli("label", "texts.csv", *self._goal, "--folder", "out", "--json", *self._words, fails=fails)

    def _call(self):
        self._state = json.loads(self._run(fails=False).out)
        listed = self._read(TYPED).set_index("line")["label"].to_dict()
        assert {line: listed.get(line) for line in self._given} == self._truth[[*self._given]].to_dict()
        assert self._given.keys().isdisjoint(self._read(SHEET)["line"])
        assert Path("out/labelled.csv").exists() == Path("out/report.html").exists() == self._state["done"]

    def _read(self, path):
        return pd.read_csv(path) if path.exists() else pd.DataFrame(columns=["line", "text", "label"])

    def _filled(self):
        sheet = self._read(SHEET)
        return sheet.assign(label=sheet["line"].map(self._truth))

    def _save(self, sheet, path=SHEET, encoding="utf-8", separator=","):
        sheet.to_csv(path, index=False, encoding=encoding, sep=separator)
        self._copies.append((path, path.read_bytes()))
        self._given |= dict.fromkeys(sheet.dropna(subset="label")["line"])

    def _refused(self, sheet, cause, encoding="utf-8"):
        path = Path("out/review (1).csv")
        sheet.to_csv(path, index=False, encoding=encoding)
        content = path.read_bytes()
        assert cause in self._run(fails=True).err and path.read_bytes() == content
        path.unlink()

    def sorts(self, draw):
        sheet = self._filled().sample(frac=1, random_state=draw.randrange(99))
        self._save(sheet, encoding=draw.choice(["cp1252", "utf-16"]), separator=draw.choice(";\t"))

    def sorts_without_the_lines(self, draw):
        sheet = self._filled()
        if len(sheet) > 1:
            sheet = sheet.assign(line=sheet["line"][::-1].tolist())
            self._refused(sheet, "sorted without", draw.choice(["utf-8", "cp1252"]))
            self._refused(sheet.rename(columns={"text": "message"}), "header")

    def deletes_rows(self, draw):
        self._save(self._filled().sample(frac=draw.random(), random_state=0))

    def deletes_a_file(self, draw):
        draw.choice([SHEET, TYPED]).unlink(missing_ok=True)

    def saves_a_foreign_sheet(self, draw):
        if len(sheet := self._filled()):
            self._refused(sheet.assign(text=sheet["text"] + " of another file", label="login"), "another labelling")

    def saves_an_old_copy(self, draw):
        if self._copies:
            path, content = draw.choice(self._copies)
            path.write_bytes(content)

    def splits_the_work(self, draw):
        sheet = self._filled()
        with pd.ExcelWriter("out/review-team.xlsx") as book:
            sheet[::2].to_excel(book, sheet_name="Ann", index=False)
            sheet[1::2].to_excel(book, sheet_name="Bo", index=False)
        self._given |= dict.fromkeys(sheet["line"])

    def disagrees(self, draw):
        if len(sheet := self._filled()) > 2:
            self._save(sheet)
            self._save(sheet[:2].assign(label=["spam", sheet["label"][1]]), Path("out/review-cy.csv"))
            del self._given[sheet["line"][0]]

    def corrects_a_slip(self, draw):
        if len(sheet := self._filled()) > 2:
            self._save(sheet[:2].assign(label=["spam", sheet["label"][1]]))
            del self._given[sheet["line"][0]]
            self._call()
            listed = self._read(TYPED)
            self._copies.append((TYPED, TYPED.read_bytes()))
            self._save(listed.assign(label=listed["line"].map(self._truth), remark="mine"), TYPED)

    def renames(self, draw):
        self._words = ["dataset.rename={billing:money}"]
        self._truth = self._truth.replace("billing", "money")

    def is_killed(self, draw):
        owner, step = draw.choice([(Progress, "save"), (sheets, "write_file"), (folder, "_set_aside")])
        works, steps = getattr(owner, step), iter(range(draw.randrange(3)))

        def killed(*arguments):
            if next(steps, None) is None:
                raise KeyboardInterrupt
            return works(*arguments)

        self._save(self._filled())
        with mock.patch.object(owner, step, killed):
            self._run(fails=None)

    def _finished(self):
        while not self._state["done"]:
            self._save(self._filled())
            self._call()
        return pd.read_csv(self._state["file"]).set_axis(self._truth.index)


UNSHRUNK = [Phase.explicit, Phase.generate]  # Shrinking a failure would take minutes.
SLIPS = [name for name in vars(Team) if not name.startswith("_")]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "composed", cache(source.composed))
    monkeypatch.chdir(tmp_path)
    toy.write_csv(Path("texts.csv"), zip(TEXTS), ["text"])


@settings(max_examples=6, derandomize=True, deadline=None, phases=UNSHRUNK, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(SLIPS), min_size=3, max_size=8), st.integers(0, 999), st.booleans())
@example(["disagrees", "corrects_a_slip", *["saves_an_old_copy"] * 4], 0, False)
@example(SLIPS[::-1], 0, True)
def test_any_slips_end_in_a_careful_teams_labels(cli, slips, seed, has_budget):
    """The texts are so plain that a careful team's labels are all right."""
    team, draw = Team(cli, ["--budget", 100] if has_budget else ["--max-error", 0.05]), random.Random(seed)
    for slip in slips:
        getattr(team, slip)(draw)
        team._call()
    done = team._finished()
    assert done["label"].equals(team._truth)
    assert set(done.index[done["source"] == "reviewed"]) == set(team._given)
    assert len(team._given) <= 100
