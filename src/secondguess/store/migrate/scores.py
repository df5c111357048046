"""Up to format 3, every run had the same scores, and neither its config nor its predictions listed them."""

from collections.abc import Sequence
from typing import Any

_PROBABILITIES = ("baseline", "ensemble", "consensus", "first_member", "mc_dropout", "length_normalised")
_STANDARD = {  # each one's class, and the sign of its column
    "entropy": ("scores.Entropy", -1),
    "margin": ("scores.Margin", 1),
    "mutual_information": ("scores.MutualInformation", -1),
    "energy": ("scores.Energy", 1),
    "mahalanobis": ("scores.Mahalanobis", -1),
    "neighbours": ("scores.Neighbours", 1),
    "huq": ("huq.Huq", -1),
}


def config() -> dict[str, dict[str, str]]:
    """The `scores` of such a run."""
    return {name: {"_target_": f"secondguess.confidence.{target}"} for name, (target, _) in _STANDARD.items()}


def described(columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """What today's predictions.parquet says of its scores."""
    parts = [name for name in columns if name.startswith("alone_") and f"{name}_correct" in columns]
    ranking = {name: {"sign": sign, "probability": False} for name, (_, sign) in _STANDARD.items()}
    return {name: ranking.get(name, {}) for name in (*_PROBABILITIES, *ranking, *parts) if name in columns}
