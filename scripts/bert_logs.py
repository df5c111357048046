"""A fine-tuned BERT's answers on BANKING77, from Floris den Hengst's CICC repository, as the logs of an audit."""

from pathlib import Path

import pandas as pd

from secondguess.data.downloads import Remote, fetch

SOURCE = "https://raw.githubusercontent.com/florisdenhengst/cicc/18019a17a5646cdee4949101c6234cead9aaac96/data"
CHECKSUMS = {
    "calibration": "4bfcceb1afae28989dd9e5e5cd2bf6dd22d8300c5e31385656d37a1fd7b40d1b",
    "test": "67a19c68acf176ccfc132c93296f733cb5e1c804afa89f94bf242c24cc2552f1",
}


def path(split: str) -> Path:
    """Its columns are `text`, `label` and the scores `label_0` to `label_76`."""
    name = f"{split}_predictions.csv"
    return fetch(Remote(f"banking77_bert/{name}", f"{SOURCE}/banking77/bert/{name}", CHECKSUMS[split]))


def answers(split: str) -> pd.DataFrame:
    """With BERT's `prediction` and `confidence` in place of its scores."""
    rows = pd.read_csv(path(split))
    scores = rows.filter(like="label_").to_numpy()
    return rows[["text", "label"]].assign(prediction=scores.argmax(1), confidence=scores.max(1))


def write_logs(folder: Path) -> None:
    """FORM_SPLIT.csv, for the forms `scores`, `confidence` and `bare`."""
    folder.mkdir(parents=True, exist_ok=True)
    for split in CHECKSUMS:
        (folder / f"scores_{split}.csv").write_bytes(path(split).read_bytes())
        answers(split).to_csv(folder / f"confidence_{split}.csv", index=False)
        answers(split).drop(columns="confidence").to_csv(folder / f"bare_{split}.csv", index=False)
