#!/usr/bin/env python
"""Regenerate outputs/reference/. Run it again after an interruption: what is finished is kept."""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import bert_logs
import llm_logs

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
    "recipe_quick": (2, f"run -m {INTENTS} experiment=quick"),
    "few_shots_quick": (1, f"run -m {INTENTS} experiment=quick dataset.shots=10"),
    "recipe_best": (1, f"run -m {INTENTS} experiment=best"),
    "recipe_strongest": (75, f"run -m {INTENTS} experiment=strongest mc.passes=0"),
    "few_shots_strongest": (12, f"run -m {INTENTS} experiment=strongest mc.passes=0 dataset.shots=10"),
    "unseen_classes": (20, "run experiment=strongest dataset=banking77 dataset.unseen_classes=0.35"),
    "transformer_trees": (
        3,
        "run experiment=confidence model=transformer dataset=hwu64 features=gradient mc.passes=0",
    ),
    "audit_scores": (1, audit("scores", "dataset.scores=label_")),
    "audit_confidence": (1, audit("confidence")),
    "audit_bare": (1, audit("bare")),
    "audit_stance": (1, f"audit -m {LOGS}/stance.csv features=fused,quick"),
    "audit_babe": (1, f"audit -m {LOGS}/babe.csv features=fused,quick"),
    "ablation_features": (1, "run -m experiment=ablation_features"),
    "ablation_size": (2, "run -m experiment=ablation_size"),
    "ablation_architecture": (3, "run -m experiment=ablation_architecture"),
    "ablation_calibrator": (1, "run -m experiment=ablation_calibrator"),
    "ablation_rows": (1, "run -m experiment=ablation_rows"),
    "ablation_overconfident": (2, "run -m experiment=ablation_overconfident"),
    "ablation_focal": (1, "run -m experiment=ablation_focal"),
    "ablation_crossfit": (4, "run -m experiment=ablation_crossfit"),
    "ablation_traffic": (15, "run -m experiment=ablation_traffic dataset=clinc150"),
    "ablation_traffic_hwu64": (10, "run -m experiment=ablation_traffic dataset=hwu64"),
    "word_level_lstm": (15, "run experiment=word_level"),
    "word_level_rare": (
        4,
        "run experiment=word_level dataset.shots=2500 "
        "study.corpus_texts=1000 study.pairs=20 study.sample_texts=5 mc.max_texts=20",
    ),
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


def steps_behind(table: str) -> list[str]:
    """The steps that a table combines. Empty for a table of one step, which exists only if that step has run."""
    single = [step for step in STEPS if "-m" not in command(step)]
    if table in ("sweep", "gains", "scores"):
        return [step for step in single if not step.startswith("word_level")]
    if table == "word_level":
        return [step for step in single if step.startswith("word_level")]
    if "traffic" in table and "ablation" not in table:
        return [step for step in STEPS if "traffic" in step]
    return list(STEPS) if table in ("all", "problems") else []


def copy_tables(source: Path, target: Path, finished: set[str]) -> None:
    """Copy the tables whose steps are all `finished`, so that none loses rows. all.tex gains those that it lacks."""
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        if finished >= set(steps_behind(path.stem)) or not (target / path.name).exists():
            shutil.copy(path, target)
    document = (target / "all.tex").read_text(encoding="utf-8")
    inputs = re.findall(r"\\input.*\n", (source / "all.tex").read_text(encoding="utf-8"))
    added = "".join(line for line in inputs if line not in document) + "\\end{document}"
    (target / "all.tex").write_text(document.replace("\\end{document}", added), encoding="utf-8")


def publish() -> None:
    """Copy out what is small and holds no dataset text: tables, figures, metrics and how they were made.

    What was published for a step that has no run here stays.
    """
    finished = {step for step in STEPS if any((RUNS / step).rglob(MANIFEST))}
    with TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "secondguess", "tables", RUNS, "--output", scratch], check=True)
        copy_tables(Path(scratch), REFERENCE / "tables", finished)
    record = read_json(REFERENCE / "provenance.json") if (REFERENCE / "provenance.json").exists() else {}
    for manifest in sorted(RUNS.rglob(MANIFEST)):
        run = Run.open(manifest.parent)
        name = run.folder.relative_to(RUNS)
        (REFERENCE / "metrics").mkdir(exist_ok=True)
        metrics = {key: value for key, value in run.metrics.items() if key != "mistakes"}  # Those quote texts.
        write_json(REFERENCE / "metrics" / f"{'_'.join(name.parts)}.json", metrics)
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
        llm_logs.write_logs(LOGS)
    for step in steps:
        print(f"\n$ {shlex.join(command(step))}", file=sys.stderr)
        finished = subprocess.run([sys.executable, "-m", *command(step)])
        if finished.returncode:
            sys.exit(finished.returncode)
    if not chosen:
        compare = [sys.executable, "scripts/compare_recipes.py", "--output", str(REFERENCE / "recipes_on_dev")]
        subprocess.run(compare, check=True)
    publish()


if __name__ == "__main__":
    main()
