"""The subcommands, their flags and their help."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from secondguess import __version__

RUN_EXAMPLES = """\
common overrides:
  dataset=      rotten_tomatoes, imdb, clinc150, clinc150_domain, banking77, hwu64, snips, stance_raters,
                snips_asr, disfl_qa
  model=        lstm, gru, bilstm, transformer, lexical, encoder, pointer_generator
  features=     fused, paper, posterior, ensemble, gradient, agreement, lexical, quick, encoder, encoders
  calibrator=   logistic, gbdt, temperature, isotonic, softmax
  experiment=   quick, best, strongest, confidence, confidence_tables, compare_scores, word_level, ablation_...
  loss=         cross_entropy, focal, smoothed          head=  linear, cosine
  executor=     local, slurm          logger=  csv, wandb          trainer=  default, ddp
  ensemble.size=5  mc.passes=50  seed=0  trainer.max_epochs=10  executor.workers=2  hydra.run.dir=FOLDER
  shifts=[typos,dropped_words]  dataset.shots=10  dataset.label_noise=0.1  objective=aurc
  +scores.NAME._target_=CLASS   one more score in every table
  with FILE:    dataset.text=COLUMN  dataset.label=COLUMN  dataset.dev=FILE  dataset.test=FILE
                dataset.text=[subject,body]  dataset.group=COLUMN|similar  dataset.time=COLUMN
                dataset.where={COLUMN:VALUE}  dataset.rename={OLD:NEW}  dataset.encoding=NAME  dataset.separator=TEXT

examples:
  secondguess run tickets.csv hydra.run.dir=outputs/tickets
  secondguess run -m dataset=hwu64 calibrator=gbdt,logistic seed=0,1,2
"""
AUDIT_HELP = """\
FILE has texts, true labels and the model's answers. Its rows must be new to that model.
A COLUMN may be a dotted path into JSON, such as intent.name.

common overrides:
  dataset.text=COLUMN  dataset.label=COLUMN  dataset.prediction=COLUMN  dataset.confidence=COLUMN
  dataset.group=COLUMN    rows that are not independent, such as a customer's; `similar` groups near copies
  dataset.time=COLUMN     certify on the latest rows
  dataset.scores=PREFIX   a column of scores for each class, named PREFIX and the label
  dataset.scale=SCALE     shares, percent, log, logits, or words from low to high: [low,medium,high]
  dataset.extract=true    an answer that names one class, in a sentence or in JSON, is that class
  dataset.where={COLUMN:VALUE}  dataset.rename={OLD:NEW}  dataset.encoding=NAME  dataset.separator=TEXT
  dataset.train=FILE      more labelled texts, for our second opinions alone
  experiment=quick        a sentence encoder too; it downloads 90 MB
  model=pretrained model.name=NAME   a Hugging Face classifier answers, so FILE needs only texts and labels

example:
  secondguess audit log.csv hydra.run.dir=outputs/audit
"""
LABEL_HELP = """\
Each call reads the labels that you typed into DIR/review.csv, and writes the next review.csv. The last call writes
DIR/labelled.csv.

common overrides:
  dataset.text=COLUMN  dataset.label=COLUMN  dataset.prediction=COLUMN  dataset.confidence=COLUMN
  dataset.train=FILE      earlier labels to learn from, outside the promise
  trust_labels=true       take the labels in FILE as reviewed, however they look
  review=xlsx             Excel workbooks instead of CSV
  experiment=quick        a sentence encoder too, which saves more labels; it needs a download

example:
  secondguess label answers.csv --max-error 0.05 --folder outputs/labelling
"""
_BY_CLASS = {
    "--precision": "at least P of the accepted answers CLASS are right; one or several",
    "--recall": "at least P of the rows of CLASS get that answer or go to review; one or several",
}


def _class_share(word: str) -> tuple[str, float]:
    match = re.fullmatch(r"(.+)=\s*(\d*\.?\d+)", word, re.DOTALL)
    if not match:
        raise argparse.ArgumentTypeError(f"write a class and a share, such as refund=0.95, not {word!r}")
    return match[1], float(match[2])


def with_flags_repeated(words: Sequence[str]) -> list[str]:
    """`--recall a=0.9 b=0.8` is two promises. argparse's own way of taking several values would also take FILE."""
    repeated: list[str] = []
    flag = None
    for word in words:
        if flag and re.fullmatch(r"(?!--).+=\d*\.?\d+", word):
            if repeated[-1] == flag:
                repeated.pop()
            repeated.append(f"{flag}={word}")
        else:
            repeated.append(word)
            flag = word if word in _BY_CLASS else None
    return repeated


def _add_reading_flags(command: argparse.ArgumentParser) -> None:
    formats = ["csv", "tsv", "txt", "jsonl", "json", "parquet", "xlsx"]
    command.add_argument("--text", metavar="COLUMN", help="the column of the texts, or several: [subject,body]")
    command.add_argument("--encoding", metavar="NAME", help="FILE's encoding, such as cp1252 (default: the run's)")
    command.add_argument("--separator", metavar="TEXT", help="what stands between FILE's cells (default: the run's)")
    command.add_argument("--join", metavar="FILE", help="more columns, by the run's dataset.join_on")
    command.add_argument("--format", choices=formats, help="FILE's format (default: by its name; txt for stdin)")


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="secondguess", description="How far to trust a text classifier's answer, and which words make it doubt."
    )
    root.add_argument("--version", action="version", version=f"secondguess {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *runs: str, epilog: str | None = None) -> argparse.ArgumentParser:
        formatter = argparse.RawDescriptionHelpFormatter
        subcommand = commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, formatter_class=formatter, allow_abbrev=False
        )
        subcommand.add_argument(
            "--plugin", metavar="MODULE", action="append", default=[], help="import your own parts first"
        )
        for run in runs:
            published = ", or hf:NAME for a Hugging Face classifier" if name in ("predict", "explain") else ""
            subcommand.add_argument(run.lower(), metavar=run, type=Path, help=f"a finished run's folder{published}")
        return subcommand

    run = command("run", "train, calibrate, evaluate and write a run folder", epilog=RUN_EXAMPLES)
    audit = command("audit", "judge another model by a file of its answers, and write a run folder", epilog=AUDIT_HELP)
    for subcommand, file in ((run, "[FILE]"), (audit, "FILE")):
        subcommand.add_argument(
            "overrides", nargs="*", metavar=f"{file} OVERRIDE", help="your file, then KEY=VALUE pairs"
        )
        subcommand.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
        subcommand.add_argument("--show-config", action="store_true", help="print every key with its value, and stop")
        subcommand.add_argument("--config-dir", metavar="DIR", help="a folder of further config groups of your own")

    predict = command("predict", "give each text of a file a prediction and a confidence", "RUN")
    predict.add_argument("--top", metavar="K", type=int, help="add the K likeliest labels, with their probabilities")
    predict.add_argument(
        "--cover", metavar="P", type=float, help="add a set of labels that holds the true one so often"
    )

    predict.add_argument("--ignore-drift", action="store_true", help="decide row by row, even in an unusual batch")
    predict.add_argument(
        "--spot-check", metavar="SHARE", type=float, help="mark that share of the accepted rows, drawn at random"
    )
    evaluate = command("evaluate", "check a run on a new file: drift, and with labels its promises", "RUN")
    evaluate.add_argument("--json", action="store_true", help="print the findings as JSON")
    evaluate.add_argument("--against", metavar="OLD_RUN", type=Path, help="compare with that run, on rows new to both")
    evaluate.add_argument("--by", metavar="COLUMN", help="also for each value of that column, or each week of a date")
    evaluate.add_argument("--errors", metavar="PATH", type=Path, help="write every wrong row, the surest first")
    evaluate.add_argument(
        "--strict", action="store_true", help="exit with 1 if a promise is contradicted or drift is found"
    )
    evaluate.add_argument("--html", metavar="PATH", type=Path, help="also write them as a page")
    evaluate.add_argument("--certify", metavar="NEW_RUN", type=Path, help="write a copy of RUN, certified on FILE")
    evaluate.add_argument(
        "--assume-random", action="store_true", help="take FILE's rows for a fair sample, whatever the signs"
    )
    evaluate.add_argument("--label", metavar="COLUMN", help="the column that holds the true labels, if there are any")
    for subcommand in (predict, evaluate):
        subcommand.add_argument(
            "--max-error", metavar="RATE", type=float, help="the share of accepted rows that may be wrong"
        )
        for flag, summary in _BY_CLASS.items():
            subcommand.add_argument(
                flag, metavar="CLASS=P", type=_class_share, action="append", default=[], help=summary
            )
        subcommand.add_argument(
            "--assurance", metavar="P", type=float, help="the chance that all these hold (default: 0.95)"
        )
        subcommand.add_argument("file", metavar="FILE", help="a table, a .txt file with a text a line, or - for stdin")

    check = command("check-labels", "rank a file's rows by how likely their label is wrong")
    check.add_argument("file", metavar="FILE", help="your labelled file")
    check.add_argument(
        "overrides", nargs="*", metavar="OVERRIDE", help="such as features=encoder or dataset.label=NAME"
    )
    for subcommand in (predict, check):
        subcommand.add_argument("--json", action="store_true", help="print JSON Lines instead of CSV")
        subcommand.add_argument(
            "--output", metavar="PATH", type=Path, help="write a .csv, .xlsx, .jsonl or .parquet file"
        )

    label = command("label", "finish labelling a file, in rounds, with a bound on its errors", epilog=LABEL_HELP)
    label.add_argument("file", metavar="FILE", help="your texts, with any labels and any model's answers")
    label.add_argument("overrides", nargs="*", metavar="OVERRIDE", help="such as review=xlsx or dataset.text=NAME")
    label.add_argument("--max-error", metavar="RATE", type=float, help="the share of labels that may be wrong")
    label.add_argument("--budget", metavar="ROWS", type=int, help="or else the most rows to review")
    label.add_argument("--classes", metavar="FILE", type=Path, help="the classes, one a line; no other label is taken")
    label.add_argument("--folder", metavar="DIR", type=Path, required=True, help="where the rounds are kept")
    label.add_argument("--assurance", metavar="P", type=float, help="the chance that RATE holds (default: 0.95)")
    label.add_argument("--json", action="store_true", help="print the progress as JSON")

    explain = command("explain", "show which words decide a text's class, and which add doubt", "RUN")
    explain.add_argument("words", metavar="TEXT", nargs="?", help="the text, or - for stdin")
    explain.add_argument("--file", metavar="FILE", help="explain every row of this table instead")
    explain.add_argument("--json", action="store_true", help="print every value as JSON, with a line for each text")
    explain.add_argument("--html", metavar="PATH", type=Path, help="also write a page with heatmaps and curves")
    explain.add_argument("--class", dest="label", metavar="LABEL", help="the class to explain (default: the predicted)")
    explain.add_argument("--passes", metavar="N", type=int, help="dropout passes (default: the run's)")
    explain.add_argument("--pool", action="store_true", default=None, help="sample every member, not just the first")
    explain.add_argument("--decomposition", choices=["additive", "prefix"], help="for a BiLSTM (default: the run's)")
    explain.add_argument("--palette", choices=["paper", "colorblind"], default="paper", help="the heatmaps' colours")
    for subcommand in (predict, evaluate, explain):
        _add_reading_flags(subcommand)
        subcommand.add_argument(
            "--device", choices=["cpu", "cuda"], default="cpu", help="where to compute (default: cpu)"
        )

    route = command("route", "let two classifiers compete for each other's test texts", "RUN_A", "RUN_B")
    route.add_argument("--json", action="store_true", help="print the shares as JSON")

    tables = command("tables", "make tables and figures from the finished runs under a folder")
    tables.add_argument("folder", metavar="DIR", type=Path, help="a sweep's folder, or any folder above runs")
    tables.add_argument("--output", metavar="DIR", type=Path, help="where to write them (default: DIR/tables)")
    tables.add_argument("--metrics", metavar="NAME,...", help="the metrics to show, such as accuracy,auroc,aurc")
    tables.add_argument("--against", metavar="RUN", type=Path, help="compare each run with this one, on the same rows")

    rerun = command(
        "rerun", "repeat a run without the cache, and report what differs (exit 1 if data or metrics do)", "RUN"
    )
    rerun.add_argument("--output", metavar="DIR", type=Path, help="keep the repeated run there")

    cache = command("cache", "show where the cache is and how large")
    cache.add_argument("--clear", action="store_true", help="empty it; datasets and run folders stay")
    return root
