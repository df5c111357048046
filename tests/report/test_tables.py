import json
import shutil
import subprocess
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import toy

from secondguess.evaluation.scores import ScoreColumn
from secondguess.report.differences import difference
from secondguess.report.table import MISSING, Table, mean_and_spread, numeric, with_interval
from secondguess.store.files import checksum
from secondguess.store.runs import Run

FORMULA = numeric("=1+1", bold=True, value=2)
NASTY = Table("50% & $x_1$", ["a|b", "*c*"], [["[x](y) \\input{z} <b>", FORMULA], ["[1] 日本 é ~^#", "−0.1 ± 2"]])
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@pytest.fixture(scope="module")
def sweep(cli, tickets, tmp_path_factory):
    """Toy runs under the names of the paper's datasets, with one that failed and one that never began."""
    root = tmp_path_factory.mktemp("sweep")
    common = [tickets, *toy.SMALL, "features=paper", "calibrator=gbdt", "dataset.certify=0", "mc.passes=0"]
    with mock.patch("secondguess.experiment.run.write_report"):
        cli("run", *common, "dataset.name=banking77,hwu64", "-m", "seed=0,1", f"hydra.sweep.dir={root / 'paper'}")
        trees = ["dataset.name=hwu64", "calibrator.trees=5,0,7", f"hydra.sweep.dir={root / 'trees'}"]
        cli("run", "-m", *common, *trees, fails=True)
    shutil.rmtree(root / "trees/2", ignore_errors=True)
    shutil.copytree(root / "paper/0", root / "zcopy")
    return root, cli("tables", root)


def test_cells_follow_from_the_saved_predictions(sweep):
    root = sweep[0]
    row = pd.read_csv(root / "tables/table_2.csv").set_index("Task").loc["Skill classification"]
    runs = [Run.open(root / f"paper/{job}").predictions for job in (0, 1)]
    trees, baseline = ([rows[name].corr(rows["correct"]) for rows in runs] for name in ("confidence", "baseline"))
    shown = f"| {np.mean(trees):.3f} ± {np.std(trees, ddof=1):.3f} |"
    assert shown in (root / "tables/table_2.md").read_text()
    assert row["Pearson: GBDT value"] == pytest.approx(np.mean(trees))
    assert row["Pearson: GBDT sd"] == pytest.approx(np.std(trees, ddof=1))
    low, gain, high = (row[f"Pearson: difference {part}"] for part in ("low", "value", "high"))
    assert low < gain == pytest.approx(np.mean(trees) - np.mean(baseline))
    assert gain < high

    scores = pd.read_parquet(root / "tables/table_3_scores.parquet").query("dataset == 'hwu64'")
    share = 100 * (scores["own_calibrated"] - scores["other_calibrated"] > 0.1).mean()
    baseline, trees, gain, quoted = pd.read_csv(root / "tables/table_3.csv")["0.1 value"][:4]
    assert (trees, gain, quoted) == pytest.approx((share, trees - baseline, 58.73))
    assert {"figure_1.pdf", "figure_2.png"} < {path.name for path in (root / "tables").iterdir()}


def test_what_cannot_be_averaged_is_named(sweep):
    root, outcome = sweep
    for problem in (
        "calibrator.trees=0",
        "trees/2 is missing",
        "trees/0 is not comparable with",
        "zcopy repeats",
        "paper/2 gave the very same answers and confidences",
        "lack experiment=confidence dataset=snips_asr for the seeds [0, 1]",
    ):
        assert problem in outcome.err
    table = pd.read_csv(root / "tables/sweep_paper.csv")
    assert (table.columns[0], table["seeds"].tolist()) == ("dataset.name", [2, 2])
    assert "Networks:" not in outcome.err
    assert "second opinions alone" not in outcome.err + outcome.out


def test_figures_say_that_they_combine_seeds(cli, sweep, tmp_path):
    for job in "01":
        shutil.copytree(sweep[0] / "paper" / job, tmp_path / job)
    with mock.patch("matplotlib.figure.Figure.savefig", autospec=True) as save:
        cli("tables", tmp_path, "--metrics", "accuracy")
    titles = {call.args[0].axes[0].get_title().splitlines()[-1] for call in save.call_args_list}
    assert titles == {"2 seeds pooled", "2 seeds averaged"}


def test_an_ablation_says_that_the_fallback_answered(cli, no_report, few_tickets, tmp_path):
    untrained = ["trainer.max_epochs=1", "trainer.learning_rate=1e-6", "mc.passes=0"]
    cli("run", "-m", few_tickets, *toy.SMALL, *untrained, "model=lstm,gru", f"hydra.sweep.dir={tmp_path}")
    assert "second opinions alone" in cli("tables", tmp_path, "--against", tmp_path / "0", "--metrics", "accuracy").err
    assert pd.read_csv(tmp_path / "tables/against_recipe.csv")["p_value"].tolist() == [1]
    for table in ("sweep", "against_recipe"):
        text = (tmp_path / f"tables/{table}.md").read_text()
        assert "The second opinions alone answered in model=" in text
        assert "model=gru (1 of 1 runs)" in text


def test_any_saved_score_or_metric_is_shown_and_an_unsaved_metric_is_computed(cli, run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    metrics, manifest = (json.loads((folder / f"{name}.json").read_text()) for name in ("metrics", "manifest"))
    aurc = metrics["confidence"]["calibrated"].pop("aurc")
    metrics["confidence"]["calibrated"]["luck"] = 0.25
    metrics["confidence"]["mine"] = {"accuracy": 0.5, "aurc": 0.125}
    (folder / "metrics.json").write_text(json.dumps(metrics))
    manifest["files"]["metrics.json"] = checksum(folder / "metrics.json")
    (folder / "manifest.json").write_text(json.dumps(manifest))
    cli("tables", folder, "--metrics", "aurc,luck")
    scores = pd.read_csv(folder / "tables/scores.csv").set_index("score")
    assert scores.loc["calibrated", ["AURC value", "luck value"]].tolist() == pytest.approx([aurc, 0.25])
    assert scores.loc["mine", "AURC value"] == 0.125


@needs_latex
def test_the_latex_compiles(sweep, tmp_path):
    folder = shutil.copytree(sweep[0] / "tables", tmp_path / "tables")
    NASTY.save(folder / "table_1")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_only_an_interval_that_excludes_zero_is_bold():
    cells = [with_interval(found) for found in ((2, 1, 3), (1, -1, 3), (-2, -3, -1), None)]
    assert [cell.bold for cell in cells] == [True, False, True, False]


def test_a_csv_file_holds_each_number_once(tmp_path):
    rows = [["=a", mean_and_spread([1, 2, 3]), with_interval((2, -1, 3)), MISSING], ["b", *[MISSING] * 3]]
    Table("", ["run", "AURC", "gain", "ECE"], rows).save(tmp_path / "table")
    assert (tmp_path / "table.csv").read_text().splitlines() == [
        "run,AURC value,AURC sd,gain value,gain low,gain high,ECE value",
        "'=a,2,1,2,-1,3,",
        "b,,,,,,",
    ]


def test_text_stays_text():
    assert NASTY.markdown().splitlines()[2::2] == [r"| a\|b | \*c\* |", r"| [x\](y) \\input{z} \<b\> | **=1+1** |"]


def test_a_folder_without_runs(cli, tmp_path):
    assert "no finished run" in cli("tables", tmp_path, fails=True).err


@pytest.mark.parametrize("fusion", ["true", "false"])
def test_a_calibrator_that_returns_its_input_gains_exactly_nothing(cli, train, tmp_path, fusion):
    folder = train("calibrator=softmax", f"fusion={fusion}", "fusion_fallback=false", "mc.passes=0")
    cli("tables", folder, "--output", tmp_path, "--metrics", "auroc,aurc,brier")
    gains = pd.read_csv(tmp_path / "gains.csv").set_index("gain of")
    assert gains.loc["calibrator", ["AUROC value", "AURC low", "Brier high"]].tolist() == [0, 0, 0]
    assert ("fusion" in gains.index) == (fusion == "true")
    assert {"ensemble alone", "lexical alone"} < set(pd.read_csv(tmp_path / "sweep.csv")["score"])
    assert all(mark in (tmp_path / "gains.tex").read_text() for mark in (r"\caption{", r"\label{tab:gains}"))


def test_against_pairs_two_runs_on_their_rows(cli, sweep, no_paper, tmp_path):
    first, second = (Run.open(sweep[0] / f"paper/{job}") for job in (0, 1))
    cli("tables", second.folder, "--against", first.folder, "--metrics", "accuracy,auroc", "--output", tmp_path)
    row = pd.read_csv(tmp_path / "against.csv").iloc[0]
    gain = second.metrics["accuracy"] - first.metrics["accuracy"]
    assert row["accuracy value"] == pytest.approx(gain)
    assert row["predictions"] == "different"
    assert np.isnan(row["AUROC value"])
    assert "no metric 'nope'" in cli("tables", first.folder, "--metrics", "nope", fails=True).err


@pytest.fixture
def no_paper():
    """Its tables take most of the time."""
    with mock.patch("secondguess.cli.tables.add_confidence_paper"):
        yield


def test_another_seed_of_a_recipe_is_never_bold(cli, sweep, no_paper, tmp_path):
    arguments = [sweep[0] / "paper", "--against", sweep[0] / "paper/0", "--metrics", "aurc", "--output", tmp_path]
    with mock.patch("secondguess.report.differences.difference", return_value=(2, 1, 3)):
        cli("tables", *arguments)
    rows = [line for line in (tmp_path / "against.md").read_text().splitlines() if "+2.0000" in line]
    assert [("banking77" in line, "**" in line) for line in rows] == [(True, False), (False, True), (False, True)]
    (same,) = pd.read_csv(tmp_path / "against_recipe.csv").itertuples()  # Only the dataset's name differs.
    assert (same.recipe, same.difference, same.p_value, same.covers) == ("dataset.name='hwu64'", 0, 1, "rows and seeds")
    assert same.low < 0 < same.high


def test_recipes_are_compared_across_seeds(cli, sweep, no_paper, tmp_path):
    """The reference lies outside the folder, and its other seed is found in its sweep."""
    root = sweep[0]
    cli("tables", root / "trees", "--against", root / "paper/2", "--metrics", "accuracy,nll", "--output", tmp_path)
    table = pd.read_csv(tmp_path / "against_recipe.csv")
    assert table[["recipe", "metric", "covers"]].to_numpy().tolist() == [
        ["calibrator.trees=5", metric, "rows alone"] for metric in ("accuracy", "nll")
    ]
    ours, *theirs = (
        Run.open(root / job).metrics["confidence"]["calibrated"] for job in ("trees/0", "paper/2", "paper/3")
    )
    expected = [ours[name] - np.mean([seed[name] for seed in theirs]) for name in table["metric"]]
    assert table["difference"].tolist() == pytest.approx(expected)
    assert ((table["low"] < table["difference"]) & (table["difference"] < table["high"])).all()
    assert table["p_value"].min() == pytest.approx(min(1, 2 * table["uncorrected_p_value"].min()))
    assert "**" not in (tmp_path / "against_recipe.md").read_text()


@pytest.mark.parametrize("column", ["text", "group"])
def test_a_tables_intervals_draw_dependent_rows_together(column):
    def gain(copies):
        cluster = np.repeat(range(60), copies)
        rows = pd.DataFrame({"text": [f"{'x' * size} order {row}" for row, size in enumerate(cluster)]})
        if column == "group":
            rows = rows.assign(text=["x" * row for row in rows.index], group=cluster)
        first, second = (ScoreColumn(np.ones(len(rows)), 1.0 * (cluster % k > 0)) for k in (5, 2))
        return difference(SimpleNamespace(predictions=rows, config={}), [(first, second)], "accuracy")

    assert gain(10) == pytest.approx(gain(1))
