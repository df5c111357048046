"""Quotations from Vasudevan, Sethy and Ghias, "Towards Better Confidence Estimation for Neural Models".

They were measured on private Alexa data. They are printed beside our results, and used for nothing else.
"""

from typing import NamedTuple

LABEL = "paper (private data)"


class Task(NamedTuple):
    dataset: str  # our public stand-in
    sizes: tuple[str, str, str, str]  # Table 1: train, dev, test, classes
    scores: dict[str, tuple[float, float]]  # Table 2: baseline and GBDT

    def cells(self) -> list[str]:
        """Each metric's baseline, GBDT and an empty difference."""
        return [cell for pair in self.scores.values() for cell in (f"{pair[0]:.4f}", f"{pair[1]:.4f}", "")]


def _scores(*pairs: tuple[float, float]) -> dict[str, tuple[float, float]]:
    return dict(zip(("pearson", "pas", "soft_f1"), pairs, strict=True))


TASKS = {
    "Intent classification": Task(
        "clinc150",
        ("160,000", "24,000", "27,000", "1,300"),
        _scores((0.6500, 0.7782), (0.8271, 0.8626), (0.4966, 0.6318)),
    ),
    "Domain classification": Task(
        "clinc150_domain",
        ("160,000", "24,000", "27,000", "800"),
        _scores((0.6910, 0.7752), (0.8253, 0.8772), (0.3842, 0.6385)),
    ),
    "Skill classification": Task(
        "banking77",
        ("89,000", "5,000", "5,000", "1,400"),
        _scores((0.6013, 0.6616), (0.7023, 0.6938), (0.4481, 0.5390)),
    ),
    "Query rewriting": Task(
        "snips_asr",
        ("12,000,000", "42,000", "42,000", "–"),
        _scores((0.4277, 0.5425), (0.4006, 0.3967), (0.7954, 0.7854)),
    ),
}

# Table 3, in percent, under the name of our stand-in for each side.
ROUTING = {
    "hwu64": ("First party", (71.87, 68.09, 64.16, 58.73, 49.06), (76.78, 75.29, 72.65, 67.54, 61.31)),
    "banking77": ("Third party", (85.20, 51.82, 49.30, 44.35, 38.32), (94.77, 94.58, 94.19, 92.28, 90.6)),
}
