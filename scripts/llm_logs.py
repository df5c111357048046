"""Real answers of language models, beside the labels that people gave: GPT-4o on stance, and several on media bias."""

from pathlib import Path

import pandas as pd

from secondguess.data.downloads import Remote, fetch

GITHUB = "https://raw.githubusercontent.com"
STANCE = Remote(
    "stance_gpt4o/stance.csv",
    f"{GITHUB}/tijana-zrnic/pac-labels/b415b58756b14b384529ac9cf146bd5d4c8139aa/datasets/stance.csv",
    "7c748b5668df93c70b06d3b8c68142c31ee3694a9ecd7373decc3a9c3832703d",
)
BABE = Remote(
    "babe_llms/all_runs_with_errors.csv",
    f"{GITHUB}/Media-Bias-Group/llm-annotations-annomatic/d6298d3d4e706005a56ab313dff401a9fd9f4aa1/benchmark/"
    "zero-shot/all_runs_with_errors.csv",
    "910d37b8156bf09a88a3cc8ef187e63bfb5c1fbb436950a786fb5d042dcff214",
)


def stance() -> pd.DataFrame:
    names = {"text": "text", "Y": "label", "Yhat (GPT4o)": "prediction", "confidence": "confidence"}
    return pd.read_csv(fetch(STANCE)).rename(columns=names)[[*names.values()]]


def babe(model: str) -> pd.DataFrame:
    rows = pd.read_csv(fetch(BABE))
    return rows[["text", "label"]].assign(prediction=rows[f"{model}_label"])


def write_logs(folder: Path) -> None:
    stance().to_csv(folder / "stance.csv", index=False)
    babe("gpt_4").to_csv(folder / "babe.csv", index=False)
