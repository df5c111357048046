import json
import sys

import pytest
import toy
from sklearn.metrics import roc_auc_score

from secondguess.confidence.features import Feature
from secondguess.store.runs import Run

pytestmark = pytest.mark.usefixtures("no_report")
PARTS = """
import numpy as np
from secondguess.classifiers.recurrent.cells import Gru
from secondguess.confidence.calibrators.base import Calibrator
from secondguess.confidence.features import Feature

class Cell(Gru):
    kind = "mine.cell"
    def initialise(self, b_hh):
        b_hh[1] += 2

class Length(Feature):
    kind = "mine.length"
    weights: dict[str, float]
    def columns(self, texts, outputs):
        return {"length": np.array([sum(self.weights.get(word, 1) for word in text.split()) for text in texts])}

class Stretched(Calibrator):
    kind = "mine.stretched"
    def fit(self, inputs, targets):
        self._state = {"floor": np.array([20.0])}
    def predict(self, inputs):
        return self._state["floor"] + 11 * inputs.posterior
"""
CONFIGS = {
    "features/length.yaml": "defaults: [posterior]\nlength: {_target_: mine.Length, weights: {refund: 5}}",
    "calibrator/stretched.yaml": "_target_: mine.Stretched",
}


def test_a_users_parts_work_in_every_command(cli, plugin, few_tickets, tmp_path):
    for name, content in CONFIGS.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(content)
    folder = tmp_path / "run"
    recipe = [few_tickets, *toy.SMALL, "features=length", "calibrator=stretched", "model.cell._target_=mine.Cell"]
    recipe += ["executor.workers=2", "mc.passes=0", "dataset.certify=0", f"--config-dir={tmp_path}"]

    def with_plugin(*arguments, source=PARTS):
        return cli(*arguments, "--plugin", plugin("mine", source))

    with_plugin("run", *recipe, f"hydra.run.dir={folder}")
    rows, found = Run.open(folder).predictions, Run.open(folder).metrics["confidence"]["calibrated"]
    assert rows["length"].tolist() == [len(text.split()) + 4 * text.count("refund") for text in rows["text"]]
    assert rows["confidence"].min() > 20
    assert found["auroc"] == pytest.approx(roc_auc_score(rows["correct"], rows["baseline"])) != 0.5
    assert (found["ece"], found["undefined"]["ece"]) == (None, "the score is not a probability")

    file = toy.write_csv(tmp_path / "new.csv", [[rows["text"][0]]], ["text"])
    plugin("mine", PARTS)
    assert "with --plugin" in cli("predict", folder, file, fails=True).err
    assert "add --plugin mine" in cli("rerun", folder, fails=True).err
    assert json.loads(with_plugin("predict", folder, file, "--json").out)["confidence"] == pytest.approx(
        rows["confidence"][0]
    )
    assert f"{found['auroc']:.3f}" in with_plugin("tables", folder).out
    assert "Metrics: identical" in with_plugin("rerun", folder).out

    assert "0 to train" in with_plugin("run", *recipe, f"hydra.run.dir={tmp_path / 'same'}").err
    edited = with_plugin("run", *recipe, f"hydra.run.dir={tmp_path / 'edited'}", source=PARTS.replace("+= 2", "-= 2"))
    assert "2 to train" in edited.err
    again = ["run", *recipe, f"hydra.run.dir={folder}"]
    assert "already holds this run" in with_plugin(*again).err
    assert "another config" in cli(*again, "--plugin", plugin("mine", PARTS + "# edited"), fails=True).err
    assert not Run.open(tmp_path / "edited").predictions["baseline"].equals(rows["baseline"])


def test_a_setting_that_is_a_dict_loads_again(tmp_path):
    class Weighted(Feature):
        kind = "mine.weighted"
        weights: dict[str, dict[str, float]]

        def columns(self, texts, outputs):
            return {}

    Weighted(weights={"kind": {"a": 2}}).save(tmp_path)
    assert Feature.load(tmp_path).weights == {"kind": {"a": 2}}


def test_a_missing_plugin_is_named(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("PYTHONPATH", "")
    assert "--plugin nowhere: cannot import it" in cli("cache", "--plugin", "nowhere", fails=True).err
