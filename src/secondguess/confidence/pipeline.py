"""Everything before the calibrator: from texts to predictions and features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from secondguess.classifiers.base import Opinion
from secondguess.classifiers.fused import fuse
from secondguess.classifiers.outputs import Classified
from secondguess.classifiers.recurrent.ensemble import Ensemble
from secondguess.confidence.calibrators.base import Scores
from secondguess.confidence.features import Columns, Feature
from secondguess.console import track
from secondguess.data.batches import by_length
from secondguess.store.files import read_json, write_json

# The most texts in a chunk, and the characters above which a text counts for more than one.
CHUNKS = {"classification": (2048, 500), "rewriting": (64, 100)}


@dataclass(frozen=True)
class Scorer:
    ensemble: Ensemble
    features: list[Feature]
    opinions: dict[str, Opinion] = field(default_factory=dict)
    weights: dict[str, float] | None = None  # of each voice in the consensus
    fusion: bool = False

    def __post_init__(self) -> None:
        for opinion in self.opinions.values():
            opinion.use_device(str(self.ensemble.device))

    def classify(self, texts: Sequence[str]) -> Classified:
        verdicts = {name: opinion.judge(texts) for name, opinion in self.opinions.items()}
        outputs = replace(self.ensemble.classify(texts), opinions=verdicts)
        return replace(outputs, consensus=fuse(outputs, self.weights), fused=self.fusion) if self.weights else outputs

    def score(self, texts: Sequence[str], description: str = "", rivals: bool = False) -> Scores:
        """With `rivals`, `rows` also gets the other confidence scores that a run is compared with.

        A rival NAME that makes predictions of its own has them in NAME_prediction.
        """
        task = self.ensemble.architecture.task
        score = self._classes if task == "classification" else self._rewrites
        (most, usual), order = CHUNKS[task], np.argsort([len(text) for text in texts], kind="stable")
        chunks = by_length([max(len(texts[row]), usual) for row in order], most * usual)
        scored = [
            score([texts[row] for row in order[chunk]], rivals)
            for chunk in (track(chunks, description) if description else chunks)
        ]
        return Scores.join(scored).take(np.argsort(order))

    def _classes(self, texts: list[str], rivals: bool) -> Scores:
        outputs, labels = self.classify(texts), np.array(self.ensemble.labels, dtype=object)
        rows = {"prediction": labels[outputs.deciding.argmax(1)], "baseline": outputs.posterior}
        others = {"first_member": outputs.members[0]} if rivals else {}
        if outputs.consensus is not None:
            rows["consensus"] = np.exp(outputs.of_predicted(outputs.consensus))
        if outputs.fused:
            others["ensemble"] = outputs.ensemble
        for name, scores in others.items():
            rows |= {name: np.exp(scores.max(1)), f"{name}_prediction": labels[scores.argmax(1)]}
        return Scores(
            pd.DataFrame(rows),
            _frame([feature.of_classes(outputs) for feature in self.features]),
            pd.DataFrame(outputs.deciding, columns=self.ensemble.labels),
            pd.DataFrame(familiarity(outputs)),
        )

    def _rewrites(self, texts: list[str], rivals: bool) -> Scores:
        outputs = self.ensemble.rewrite(texts)
        rows = {"prediction": [rewrite.text for rewrite in outputs.rewrites], "baseline": outputs.posterior}
        if rivals:
            alone = replace(self.ensemble, networks=self.ensemble.networks[:1]).rewrite(texts)
            rows |= {
                "length_normalised": np.exp([one.log_probability / len(one.target) for one in outputs.rewrites]),
                "first_member": alone.posterior,
                "first_member_prediction": [rewrite.text for rewrite in alone.rewrites],
            }
        nothing = pd.DataFrame(index=range(len(texts)))
        return Scores(pd.DataFrame(rows), _frame([f.of_rewrites(outputs) for f in self.features]), nothing, nothing)

    def save(self, folder: Path) -> None:
        self.ensemble.save(folder)
        features = [feature.describe() for feature in self.features]
        saved = {"features": features, "opinions": [*self.opinions], "weights": self.weights, "fusion": self.fusion}
        write_json(folder / "scorer.json", saved)
        for name, opinion in self.opinions.items():
            opinion.save(folder / "opinions" / name)

    @classmethod
    def load(cls, folder: Path, device: str) -> Self:
        saved = read_json(folder / "scorer.json")
        return cls(
            Ensemble.load(folder, device),
            [Feature.restore(description) for description in saved["features"]],
            {name: Opinion.load(folder / "opinions" / name) for name in saved["opinions"]},
            saved["weights"],
            saved["fusion"],
        )


def _frame(groups: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame({name: values for group in groups for name, values in group.items()})


def familiarity(outputs: Classified) -> Columns:
    """The members' mean log-sum-exp, which is low when no class fits, and whatever the opinions offer."""
    signals = {"energy": logsumexp(outputs.logits, axis=2).mean(0)}
    for opinion, verdict in outputs.opinions.items():
        signals |= {f"{opinion}_{name}": values for name, values in verdict.familiarity.items()}
    return signals
