#!/usr/bin/env python
"""Regenerate outputs/reference/. Run it again after an interruption: what is finished is kept."""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import bert_logs

from secondguess.store.files import read_json, write_json
from secondguess.store.runs import MANIFEST, Run

REFERENCE = Path("outputs/reference")
RUNS = REFERENCE / "runs"
INTENTS = "dataset=clinc150,banking77,hwu64"
FEWER = "study.corpus_texts=1000 study.sample_texts=40 mc.max_texts=200"
LOGS = RUNS / "logs"


def audit(form: str, columns: str = "") -> str:
    files = f"{LOGS}/{form}_calibration.csv dataset.test={LOGS}/{form}_test.csv"
    return f"audit -m {files} {columns} features=fused,encoder"  # The second is all that experiment=best means here.


# Each step's folder, its minutes on 2 cores after the steps above it, and the arguments of `secondguess`.
STEPS = {
    "default": (1, "run seed=0"),
    "confidence": (50, "run -m experiment=confidence_tables"),
    "disfl_qa": (8, "run experiment=confidence dataset=disfl_qa"),
    "compare_scores": (1, "run -m experiment=compare_scores"),
    "recipe_default": (1, f"run -m {INTENTS}"),
    "recipe_encoder": (3, f"run -m {INTENTS} features=encoder"),
    "recipe_best": (1, f"run -m {INTENTS} experiment=best"),
    "recipe_strongest": (75, f"run -m {INTENTS} experiment=strongest mc.passes=0"),
    "unseen_classes": (20, "run experiment=strongest dataset=banking77 dataset.unseen_classes=0.35"),
    "transformer_trees": (
        3,
        "run experiment=confidence model=transformer dataset=hwu64 features=gradient mc.passes=0",
    ),
    "audit_scores": (1, audit("scores", "dataset.scores=label_")),
    "audit_confidence": (1, audit("confidence")),
    "audit_bare": (1, audit("bare")),
    "ablation_features": (1, "run -m experiment=ablation_features"),
    "ablation_size": (2, "run -m experiment=ablation_size"),
    "ablation_architecture": (3, "run -m experiment=ablation_architecture"),
    "ablation_calibrator": (1, "run -m experiment=ablation_calibrator"),
    "ablation_rows": (1, "run -m experiment=ablation_rows"),
    "ablation_overconfident": (2, "run -m experiment=ablation_overconfident"),
    "ablation_focal": (1, "run -m experiment=ablation_focal"),
    "ablation_crossfit": (4, "run -m experiment=ablation_crossfit"),
    "word_level_lstm": (15, "run experiment=word_level"),
    "word_level_gru": (11, f"run experiment=word_level model=gru {FEWER}"),
    "word_level_bilstm": (20, f"run experiment=word_level model=bilstm {FEWER}"),
    "word_level_bilstm_prefix": (
        3,
        "run experiment=word_level model=bilstm mc.decomposition=prefix "
        "study.corpus_texts=100 study.corpus_max_words=50 study.sample_texts=10 mc.max_texts=200",
    ),
}


def command(step: str) -> list[str]:
    arguments = STEPS[step][1].split()
    return ["secondguess", *arguments, f"hydra.{'sweep' if '-m' in arguments else 'run'}.dir={RUNS / step}"]


def publish() -> None:
    """Copy out what is small and holds no dataset text: tables, figures, metrics and how they were made.

    What was published for a step that has no run here stays.
    """
    subprocess.run([sys.executable, "-m", "secondguess", "tables", RUNS, "--output", REFERENCE / "tables"], check=True)
    record = read_json(REFERENCE / "provenance.json") if (REFERENCE / "provenance.json").exists() else {}
    for manifest in sorted(RUNS.rglob(MANIFEST)):
        run, name = Run.open(manifest.parent), manifest.parent.relative_to(RUNS)
        (REFERENCE / "metrics").mkdir(exist_ok=True)
        shutil.copy(run.folder / "metrics.json", REFERENCE / "metrics" / f"{'_'.join(name.parts)}.json")
        kept = {key: run.manifest[key] for key in ("overrides", "commit", "versions", "hardware")}
        record[name.as_posix()] = {"command": shlex.join(command(name.parts[0]))} | kept
    write_json(REFERENCE / "provenance.json", record)
    (REFERENCE / "figures").mkdir(exist_ok=True)
    for step, pattern in (("word_level_lstm", "figure_*"), ("recipe_best/1", "reliability.*")):
        for figure in (RUNS / step / "figures").glob(pattern):
            shutil.copy(figure, REFERENCE / "figures")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"only these: {', '.join(STEPS)}")
    chosen = parser.parse_args().steps
    steps = chosen or list(STEPS)
    if unknown := set(steps) - set(STEPS):
        parser.error(f"no such step: {', '.join(unknown)}")
    minutes = sum(STEPS[step][0] for step in steps)
    print(f"From an empty cache, this takes about {minutes // 60} h {minutes % 60} min on 2 cores.", file=sys.stderr)
    if any(step.startswith("audit") for step in steps):
        bert_logs.write_logs(LOGS)
    for step in steps:
        print(f"\n$ {shlex.join(command(step))}", file=sys.stderr)
        if code := subprocess.run([sys.executable, "-m", *command(step)]).returncode:
            sys.exit(code)
    if not chosen:
        compare = [sys.executable, "scripts/compare_recipes.py", "--output", str(REFERENCE / "recipes_on_dev")]
        subprocess.run(compare, check=True)
    publish()


if __name__ == "__main__":
    main()
