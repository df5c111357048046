"""The traffic ablation's controls: confidences that show where the trees' gain comes from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer

from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.confidence.calibrators.gbdt import BoostedTrees
from secondguess.evaluation import metrics
from secondguess.evaluation.callbacks import Evaluator

FEATURES = {  # how the names of the features that each set of trees reads begin
    "posterior_trees": ("posterior",),
    "ensemble_trees": ("posterior", "mean_kl", "var_kl"),
    "gradient_trees": ("posterior", "grad_", "emb_grad_"),
}


class Rivals(Evaluator):
    """Fits `rivals` on dev. Their test scores go into rivals.parquet, and their metrics under `traffic`."""

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        fitted, dev, test = pl_module.fitted, pl_module.dataset.dev, pl_module.dataset.test
        unseen, on_test = fitted.standard.unseen, fitted.classify(test, "test")
        on_dev = fitted.pipeline.classifier.combine(unseen.take(unseen.is_dev).outputs)
        scores = rivals(
            Inputs.of(dev.texts, on_dev, fitted.pipeline.features),
            pd.Series(fitted.judge.correct(on_dev.answers, dev.labels), index=dev.texts, dtype=float),
            Inputs.of(test.texts, on_test, fitted.pipeline.features),
            test.texts,
        )
        in_dev, in_train = (pd.Series(test.texts).isin(rows.texts) for rows in (dev, pl_module.dataset.train))
        scores.assign(in_dev=in_dev).to_parquet(pl_module.folder / "rivals.parquet")
        correct = pl_module.predictions["correct"].to_numpy(dtype=float)
        pl_module.results["traffic"] = {
            "texts": {"dev": len(set(dev.texts)), "test": len(set(test.texts))},
            "test_share_in": {"dev": float(in_dev.mean()), "train": float(in_train.mean())},
            "rivals": {name: metrics.measure(metrics.MEASURES, scores[name].to_numpy(), correct) for name in scores},
        }


def rivals(dev: Inputs, correct: pd.Series, test: Inputs, texts: list[str]) -> pd.DataFrame:
    """A column of test confidences for each rival. `correct` is for the dev rows, and is indexed by their texts.

    Beside the trees of `FEATURES`, `deduplicated_trees` read every feature but see each dev text once. `lookup` gives
    a text's accuracy on dev, and the posterior for a text that dev lacks.
    """
    targets = Targets(correct.to_numpy(), dev.predicted)  # Trees do not read the classes.

    def trees(prefixes: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
        names = [name for name in dev.features if name.startswith(prefixes)]
        fit_on, score = (
            replace(inputs, features={name: inputs.features[name] for name in names})
            for inputs in (dev.take(rows), test)
        )
        calibrator = BoostedTrees()
        calibrator.fit(fit_on, targets.take(rows))
        return calibrator.confidence(score)

    scores = {name: trees(prefixes, np.arange(len(correct))) for name, prefixes in FEATURES.items()}
    scores["deduplicated_trees"] = trees(("",), np.flatnonzero(~correct.index.duplicated()))
    remembered = correct.groupby(level=0).mean().reindex(texts).to_numpy()
    return pd.DataFrame(scores | {"lookup": np.where(np.isnan(remembered), test.posterior, remembered)})
