import sys
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from secondguess import SecondguessError
from secondguess.experiment.compose import CONF, ROOT, composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.overrides import quote, to_overrides
from secondguess.store.files import flatten

AUDIT = "dataset=log dataset.path=log.csv model=external"

# Those left out need a file, a cluster or a pretrained model, and have their own tests.
OPTIONS = [
    f"{path.parent.name}={path.stem}"
    for path in sorted(Path(CONF).glob("*/*.yaml"))
    if path.parent.name not in ("parts", "limits", "opinions")
    and path.stem not in ("file", "log", "external", "slurm", "routing", "pointer_generator", "transformer")
    and not path.stem.startswith(("encoder", "quick", "pretrained"))
] + [
    f"experiment={path.stem}"
    for path in sorted((ROOT / "experiments").glob("*.yaml"))
    if path.stem not in ("quick", "best", "strongest")
]


@pytest.mark.parametrize("option", OPTIONS)
def test_every_config_builds(option):
    experiment = build_experiment(composed(option))
    assert experiment.model.task in experiment.dataset.tasks


@pytest.mark.parametrize(
    ("overrides", "features", "opinions", "fusion"),
    [
        ("seed=0", "posterior ensemble agreement", "lexical", True),
        ("features=gradient", "posterior gradient", "", False),
        ("experiment=confidence", "posterior ensemble gradient", "", False),
        ("dataset=disfl_qa", "posterior ensemble gradient", "", False),
        ("features=encoder", "posterior ensemble gradient agreement", "lexical encoder", False),
        ("experiment=best", "posterior ensemble gradient agreement", "lexical encoder", True),
        ("experiment=quick", "posterior agreement", "encoder", True),
        ("experiment=strongest", "posterior agreement", "lexical encoder mpnet", True),
        ("features=gradient opinions=encoder", "posterior gradient", "lexical encoder", False),
        ("opinions=encoders fusion=false", "posterior ensemble agreement", "lexical encoder mpnet", False),
        ("opinions=none fusion=false", "posterior ensemble agreement", "", False),
        (AUDIT, "posterior agreement", "lexical", False),
        (f"{AUDIT} features=paper", "posterior", "", False),
        (f"{AUDIT} experiment=quick", "posterior agreement", "lexical encoder", False),
        (f"{AUDIT} experiment=best", "posterior agreement", "lexical encoder", False),
    ],
)
def test_recipes(overrides, features, opinions, fusion):
    config = composed(*overrides.split())
    assert (list(config["features"]), list(config["opinions"]), config["fusion"]) == (
        features.split(),
        opinions.split(),
        fusion,
    )


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ("ensemble.sise=3", "ensemble.sise"),
        ("+trainer.epochs=3", "trainer.epochs=3: there is no such key"),
        ("~trainer.clip", "trainer.clip is missing"),
        ("model=rnn", "bilstm"),
        ("ensemble.size=0", "ensemble.size=0"),
        ("ensemble.size=1 features=paper", "ensemble.size=1"),
        ("model.dropout=0", "mc.passes=50 needs dropout"),
        ("model.dropout=1", "model.dropout=1"),
        ("model.hidden_size=big", "model.hidden_size='big'"),
        ("experiment=ablation_focal", "use hydra.sweep.dir"),
        ("seed=-1", "seed=-1"),
        ("mc.passes=100000000", "mc.passes=100000000"),
        ("ensemble.size=100000000", "ensemble.size=100000000"),
        ("model.hidden_size=100000", "model.hidden_size=100000"),
        ("calibrator=gbdt calibrator.trees=100000000", "calibrator.trees=100000000"),
        ("logger=wandb logger.project=team/name", "logger.project='team/name'"),
        ("model=lexical mc.passes=5", "this model has no MC dropout"),
        ("seed=1,2", "multirun"),
        ("seed=(", "Cannot read the override"),
        ("dataset=file", "dataset.path has no value"),
        ("missing.csv", "There is no file missing.csv"),
        ("model=pointer_generator", "dataset=rotten_tomatoes is for classification"),
        ("dataset=snips_asr calibrator=temperature", "needs class scores"),
        ("dataset=snips_asr features=lexical", "second opinions are for classifiers"),
        ("dataset=snips_asr refit=true", "refit=true is for classifiers"),
        ("features=paper fusion=true", "fusion=true needs"),
        ("opinions=none", "fusion=true needs"),
        (f"{AUDIT} refit=true", "refit=true is for classifiers that we train"),
        (f"{AUDIT} novelty.signals=[bogus]", "there is no bogus, only own_confidence"),
        (f"{AUDIT} mc.passes=5", "this model has no MC dropout"),
        (f"{AUDIT} ensemble.size=3", "ensemble.size would have no effect"),
        ("model=lexical executor=slurm", "executor would have no effect"),
        ("objective=auroc", "objective would have no effect"),
        ("calibration.folds=1", "calibration.folds"),
        ("callbacks.metrics.names=[f2]", "f2 is not among"),
        ("callbacks=routing callbacks.routing.partner=nowhere", "nowhere is not a finished run"),
        ("embeddings.vectors=nowhere.bin", "no file nowhere.bin"),
        ("calibrator._target_=os.getcwd", "not one of secondguess's"),
        ("calibrator._target_=no.Such", "cannot import no.Such"),
    ],
)
def test_mistakes_fail_before_training_and_name_the_key(cli, tmp_path, monkeypatch, overrides, named):
    monkeypatch.chdir(tmp_path)
    outcome = cli("run", *overrides.split(), "hydra.run.dir=run", fails=True)
    assert named in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        ("model=lexical", "trainer.max_epochs=2"),
        ("model=lexical", "trainer=ddp"),
        ("model=lexical", "executor.workers=2"),
        ("model=lexical", "mc.pool=true"),
        ("model=lexical", "tokens.keep=last"),
        ("experiment=quick", "fusion_fallback=true"),
        ("features=paper", "fusion_fallback=true"),
        ("model=transformer", "tokens.max_length=20"),
        ("model=transformer", "trainer.monitor=loss"),
        ("dataset=disfl_qa", "mc.max_texts=5"),
        ("dataset.shots=5", "refit=true"),
        ("a.csv dataset.dev=b.csv", "dataset.dev_share=0.1"),
        ("a.csv dataset.test=b.csv", "dataset.test_share=0.1"),
        ("seed=0", "trainer.largest_batch=8"),
        ("seed=0", "+tuned.epochs=3"),
    ],
)
def test_a_typed_setting_that_nothing_reads_is_refused(recipe, setting):
    with pytest.raises(SecondguessError, match=f"^{setting.lstrip('+').partition('=')[0]} would have no effect"):
        composed(*recipe.split(), setting)


@pytest.mark.parametrize(
    ("overrides", "key", "value"),
    [
        ("experiment=quick tokens.keep=last", "opinions.encoder.keep", "last"),
        (f"{AUDIT} tokens.fold_apostrophes=false", "opinions.lexical.fold_apostrophes", False),
        (f"{AUDIT} fusion=false mc.passes=0 trainer.accelerator=cpu executor=local", "trainer.accelerator", "cpu"),
        (f"{AUDIT} experiment=strongest", "novelty.signals", ["mpnet_similarity", "mpnet_relative_closeness"]),
        (f"{AUDIT} experiment=strongest", "refit", False),
        ("dataset=imdb model=lexical", "trainer.patience", 2),
        ("tuned.max_epochs=7", "trainer.max_epochs", 7),
    ],
)
def test_what_is_read_or_comes_with_a_recipe_is_not_refused(overrides, key, value):
    assert flatten(composed(*overrides.split()))[key] == value


def test_one_job_of_a_sweep_must_read_a_setting(cli, tmp_path):
    sweep = ["run", "-m", "missing.csv", "trainer.max_epochs=1", f"hydra.sweep.dir={tmp_path / 'sweep'}"]
    assert "trainer.max_epochs would have no effect" in cli(*sweep, "model=lexical", "seed=0,1", fails=True).err
    assert "Job 1 failed: There is no file" in cli(*sweep, "model=lexical,gru", fails=True).err
    assert not list(tmp_path.iterdir())


def test_a_search_goes_on_after_a_failed_trial(cli, few_tickets, no_report, tmp_path):
    search = ["run", "-m", few_tickets, "model=lexical", "hydra/sweeper=optuna", "hydra.sweeper.n_jobs=1"]
    found = cli(*search, "model.c=-1,0.5", "hydra.sweeper.n_trials=4", f"hydra.sweep.dir={tmp_path / 'some'}")
    assert "failed: model.c=-1" in found.err
    assert found.out.endswith("with model.c=0.5\n")
    none = cli(*search, "model.c=-1,-2", "hydra.sweeper.n_trials=2", f"hydra.sweep.dir={tmp_path / 'no'}", fails=True)
    assert "Every job of the search failed" in none.err


def test_a_search_names_no_best_setting_where_none_made_a_difference(cli, few_tickets, no_report, tmp_path):
    """Networks that learn nothing leave every answer to the lexical opinion, whatever their dropout."""
    untrained = ["ensemble.size=2", "trainer.max_epochs=1", "trainer.learning_rate=1e-9", "mc.passes=0"]
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_jobs=1", "hydra.sweeper.n_trials=2", "objective=aurc"]
    found = cli(
        "run",
        "-m",
        few_tickets,
        *untrained,
        *search,
        "model.dropout=interval(0.1,0.5)",
        f"hydra.sweep.dir={tmp_path}/s",
    )
    assert found.out.splitlines()[-1].startswith("No setting is best: every trial has the same aurc")
    assert "The second opinions alone answered in 2 of 2 trials" in found.err


def test_files_and_column_names_need_no_quoting(tmp_path):
    (path := tmp_path / "epoch=1 café (2).csv").touch()
    dataset = composed(str(path), "dataset.label=no", "dataset.text=good, but slow")["dataset"]
    assert (dataset["path"], dataset["label"], dataset["text"]) == (str(path), "no", "good, but slow")
    assert to_overrides(["hydra.run.dir=~/r"]) == [f"hydra.run.dir='{Path.home()}/r'"]
    with pytest.raises(SecondguessError, match="Give one FILE"):
        to_overrides([str(path), str(path)])
    assert to_overrides(["dataset.text=a,b"], sweeping=True) == ["dataset.text='a','b'"]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(SecondguessError, match=r'pip install "\.\[word2vec\]"'):
        build_experiment(composed("experiment=word_level"))


@given(st.text("a '\"\\${}:,=()[]é?*", min_size=1, max_size=12).filter(lambda text: text != "???"))
@example("costs ${5")
@example("010")
def test_a_users_text_passes_both_grammars(text):
    assert (
        OmegaConf.create({"path": OverridesParser.create().parse_override(f"path={quote(text)}").value()}).path == text
    )


def test_a_users_text_stays_text():
    text = "${oc.env:HOME} a\\${b}\\"
    assert composed("dataset=file", f"dataset.path={quote(text)}")["dataset"]["path"] == text


def test_trees_without_openmp_name_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "xgboost.py").write_text("raise ValueError('XGBoost Library could not be loaded')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("xgboost", "secondguess.confidence.calibrators.gbdt"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(SecondguessError, match="brew install libomp"):
        build_experiment(composed("calibrator=gbdt"))


def test_the_cluster_launcher_without_slurm(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs sbatch" in cli("run", "-m", "hydra/launcher=cluster", f"hydra.sweep.dir={tmp_path}", fails=True).err
