"""secondguess-lite, as a process that cannot import what it leaves out. `.ci/run` tries the real install."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tiny
import toy

import secondguess
from secondguess.errors import SecondguessError, explaining_imports

ROOT = Path(__file__).parents[1]
ABSENT = (
    "torch pytorch_lightning torchmetrics wandb matplotlib hydra omegaconf sklearn scipy joblib xgboost pyarrow pooch "
    "platformdirs onnx transformers sentence_transformers huggingface_hub"
)
ASKED = [
    {"max_error": 0.1, "top": 2},
    {"precision": {"billing": 0.8}, "recall": {"login": 0.8}},
    {"max_error": 0.15, "assurance": 0.9, "cover": 0.9},
]
SCRIPT = """
import json, sys
absent, asked, file, output, *runs = sys.argv[1:]
sys.modules.update(dict.fromkeys(absent.split()))
import pandas as pd, secondguess
from secondguess.cli import main

def refusal(call):
    try:
        call()
    except (secondguess.SecondguessError, SystemExit) as error:
        return str(error)

rows, found = pd.read_csv(file), {}
for run in runs:
    model = secondguess.load(run)
    found[run] = [model.predict_frame(rows, **options).to_dict("list") for options in json.loads(asked)]
    main(["predict", run, file, "--max-error", "0.1", "--output", f"{output}/{len(found)}.csv"])
model = secondguess.load(runs[0])
found["one"] = model.predict("refund my payment")[0].confidence
calls = lambda: secondguess.fit(file), lambda: model.explain("refund", passes=2), lambda: main(["run", file])
print(json.dumps(found | {"refusals": [refusal(call) for call in calls]}))
"""


def test_it_predicts_as_the_full_install_and_names_the_command_for_the_rest(cli, run, train, no_report, tmp_path):
    encoder, new = f"opinions.encoder.model={tiny.transformer(tmp_path / 'encoder')}", toy.log(60, seed=1)
    toy.log(900).to_csv(tmp_path / "log.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    cli("audit", tmp_path / "log.csv", "calibration.folds=2", f"hydra.run.dir={tmp_path / 'audit'}")
    runs = [run, train("experiment=quick", encoder, small=False), tmp_path / "audit"]
    command = [sys.executable, "-c", SCRIPT, ABSENT, json.dumps(ASKED), tmp_path / "new.csv", tmp_path, *runs]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    found = json.loads(process.stdout)

    for number, folder in enumerate(runs, 1):
        for options, lite in zip(ASKED, found[str(folder)], strict=True):
            full = secondguess.load(folder).predict_frame(new, **options)
            assert lite["confidence"] == pytest.approx(full["confidence"].tolist(), abs=1e-4)
            for name in {"prediction", "decision", "candidates"} & {*full}:
                assert lite[name] == full[name].tolist()
        assert "accept" in lite["decision"]
        assert pd.read_csv(tmp_path / f"{number}.csv")["decision"].tolist() == found[str(folder)][0]["decision"]
    assert found["one"] == pytest.approx(secondguess.load(run).predict("refund my payment")[0].confidence, abs=1e-4)
    fit, explain, status = found["refusals"]
    assert status == "2"
    for message in (fit, explain, process.stderr.strip()):
        assert message.endswith("run: pip install .")


def test_its_requirements_are_among_the_full_installs():
    lite, full = (tomllib.loads((ROOT / name / "pyproject.toml").read_text())["project"] for name in ("lite", "."))
    assert {one.split(",")[0] for one in lite["dependencies"]} < {one.split(",")[0] for one in full["dependencies"]}
    assert all(lite[key] == full[key] for key in ("requires-python", "scripts", "license"))


@pytest.mark.parametrize(
    ("module", "command"), [("pyarrow.parquet", "pip install pyarrow"), ("transformers", 'pip install ".[encoder]"')]
)
def test_a_missing_package_of_ours_gets_its_command(module, command):
    with pytest.raises(SecondguessError) as refusal, explaining_imports():
        raise ModuleNotFoundError(name=module)
    assert str(refusal.value).endswith(command)


def test_a_package_that_the_users_own_code_lacks_keeps_its_traceback():
    with pytest.raises(ModuleNotFoundError), explaining_imports():
        raise ModuleNotFoundError(name="theirs")
