#!/usr/bin/env python
"""Regenerate outputs/reference/. Run it again after an interruption: what is finished is kept."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory

import bert_logs
import joblib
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


# Each step's folder, and the arguments of `secondguess`. The slowest come first, so that no core waits at the end.
STEPS = {
    "word_level_paper": "run experiment=word_level_paper",
    "confidence": "run -m experiment=confidence_tables",
    "word_level_lstm": "run -m experiment=word_level seed=0,1,2",
    "recipe_strongest": f"run -m {INTENTS} experiment=strongest mc.passes=0",
    "ablation_decomposition": "run -m experiment=ablation_decomposition",
    "ablation_traffic": "run -m experiment=ablation_traffic dataset=clinc150",
    "ablation_traffic_hwu64": "run -m experiment=ablation_traffic dataset=hwu64",
    "few_shots_strongest": f"run -m {INTENTS} experiment=strongest mc.passes=0 dataset.shots=10",
    "unseen_classes": "run experiment=strongest dataset=banking77 dataset.unseen_classes=0.35",
    "word_level_bilstm": f"run experiment=word_level model=bilstm {FEWER}",
    "word_level_gru": f"run experiment=word_level model=gru {FEWER}",
    "word_level_shape": "run -m experiment=word_level seed=0,1,2 mc.passes=20 study.corpus_texts=2000",
    "word_level_bilstm_prefix": "run experiment=word_level model=bilstm mc.decomposition=prefix "
    "study.corpus_texts=100 study.corpus_max_words=50 study.sample_texts=10 mc.max_texts=200",
    "disfl_qa": "run experiment=confidence dataset=disfl_qa",
    "transformer_trees": "run experiment=confidence model=transformer dataset=hwu64 features=gradient mc.passes=0 "
    "trainer.precision=auto",
    **{
        f"ablation_{name}": f"run -m experiment=ablation_{name}"
        for name in ("crossfit", "architecture", "size", "overconfident", "focal", "features", "calibrator", "rows")
    },
    "default": "run seed=0",
    "compare_scores": "run -m experiment=compare_scores",
    "recipe_default": f"run -m {INTENTS}",
    "recipe_encoder": f"run -m {INTENTS} features=encoder",
    "recipe_quick": f"run -m {INTENTS} experiment=quick",
    "recipe_best": f"run -m {INTENTS} experiment=best",
    "few_shots_quick": f"run -m {INTENTS} experiment=quick dataset.shots=10",
    "audit_scores": audit("scores", "dataset.scores=label_"),
    "audit_confidence": audit("confidence"),
    "audit_bare": audit("bare"),
    "audit_stance": f"audit -m {LOGS}/stance.csv features=fused,quick",
    "audit_babe": f"audit -m {LOGS}/babe.csv features=fused,quick",
}
PAPERS = [step for step in STEPS if step.startswith(("confidence", "word_level"))]
AT_ONCE = 2  # Much of a run keeps only one core busy.
# glibc would hand each large tensor back to the system, which makes a training step on IMDB half as long again.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31)}


def command(step: str) -> list[str]:
    arguments = STEPS[step].split()
    return ["secondguess", *arguments, f"hydra.{'sweep' if '-m' in arguments else 'run'}.dir={RUNS / step}"]


def steps_behind(table: str) -> list[str]:
    """The steps that a table combines. Empty for a table of one step, which exists only if that step has run."""
    single = [step for step in STEPS if "-m" not in command(step)]
    if table in ("sweep", "gains", "scores"):
        return [step for step in single if not step.startswith("word_level")]
    if table == "word_level":
        return [step for step in STEPS if step.startswith("word_level")]
    if table.startswith("decomposition"):
        return ["ablation_decomposition"]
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
    for name in [name for name in record if name.split("/")[0] in finished or name.split("/")[0] not in STEPS]:
        del record[name]
        (REFERENCE / "metrics" / f"{name.replace('/', '_')}.json").unlink(missing_ok=True)
    for manifest in sorted(RUNS.rglob(MANIFEST)):
        run = Run.open(manifest.parent)
        name = run.folder.relative_to(RUNS)
        (REFERENCE / "metrics").mkdir(exist_ok=True)
        metrics = {key: value for key, value in run.metrics.items() if key != "mistakes"}  # Those quote texts.
        write_json(REFERENCE / "metrics" / f"{'_'.join(name.parts)}.json", metrics)
        kept = {key: run.manifest[key] for key in ("overrides", "commit", "versions", "hardware", "seconds")}
        record[name.as_posix()] = {"command": shlex.join(command(name.parts[0]))} | kept
    write_json(REFERENCE / "provenance.json", record)
    (REFERENCE / "figures").mkdir(exist_ok=True)
    for step, pattern in (("word_level_lstm/0", "figure_*"), ("recipe_best/1", "reliability.*")):
        for figure in (RUNS / step / "figures").glob(pattern):
            shutil.copy(figure, REFERENCE / "figures")
    for figure in (RUNS / "word_level_paper/figures").glob("figure_2*"):
        shutil.copy(figure, REFERENCE / "figures" / f"paper_settings_{figure.name}")


def environment() -> dict[str, str]:
    """Each step gets its share of the cores, so that a run's recorded seconds do not depend on the step beside it."""
    cores = str(max(1, joblib.cpu_count() // AT_ONCE))
    return {"OMP_NUM_THREADS": cores, "LOKY_MAX_CPU_COUNT": cores} | KEEP_MEMORY | os.environ


def run_step(step: str) -> bool:
    """Whether it succeeded. Its output goes into a log, since steps run side by side."""
    log = RUNS / f"{step}.log"
    print(f"$ {shlex.join(command(step))}", file=sys.stderr)
    with log.open("a", encoding="utf-8") as file:
        ended = subprocess.run([sys.executable, "-m", *command(step)], env=environment(), stdout=file, stderr=file)
    print(f"{step} {f'failed: see {log}' if ended.returncode else 'is done'}.", file=sys.stderr)
    return not ended.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"only these: {', '.join(STEPS)}")
    parser.add_argument("--papers", action="store_true", help="only the two papers' tables and figures")
    parser.add_argument("--no-publish", action="store_true", help=f"change nothing but {RUNS}")
    options = parser.parse_args()
    steps = options.steps or list(PAPERS if options.papers else STEPS)
    if unknown := set(steps) - set(STEPS):
        parser.error(f"no such step: {', '.join(unknown)}")
    started = time.monotonic()
    RUNS.mkdir(parents=True, exist_ok=True)
    if any(step.startswith("audit") for step in steps):
        bert_logs.write_logs(LOGS)
        llm_logs.write_logs(LOGS)
    with ThreadPool(AT_ONCE) as pool:
        if not all(pool.map(run_step, steps, chunksize=1)):
            sys.exit(1)
    if not options.no_publish:
        if steps == list(STEPS):
            compare = [sys.executable, "scripts/compare_recipes.py", "--output", str(REFERENCE / "recipes_on_dev")]
            subprocess.run(compare, env=environment(), check=True)
        publish()
    print(f"That took {(time.monotonic() - started) / 60:.0f} minutes.", file=sys.stderr)


if __name__ == "__main__":
    main()
