"""Quotations from Vasudevan, Sethy and Ghias, "Towards Better Confidence Estimation for Neural Models".

They were measured on private Alexa data. They are printed beside our results, and used for nothing else.
"""

from typing import NamedTuple

from secondguess.report.table import number

LABEL = "paper (private data)"
PAPER_METRICS = ("pearson", "pas", "soft_f1")


class Task(NamedTuple):
    dataset: str  # our public stand-in
    sizes: tuple[str, str, str, str]  # Table 1: train, dev, test, classes
    scores: list[tuple[float, float]]  # Table 2: the baseline and the trees, for each of PAPER_METRICS

    def cells(self) -> list[str]:
        """Each metric's baseline, GBDT and an empty difference."""
        return [cell for baseline, trees in self.scores for cell in (number(baseline, 4), number(trees, 4), "")]


class Side(NamedTuple):
    """Of Table 3: the percent of its texts that are routed to it, at each threshold."""

    name: str
    baseline: tuple[float, ...]
    trees: tuple[float, ...]


TASKS = {
    "Intent classification": Task(
        "clinc150",
        ("160,000", "24,000", "27,000", "1,300"),
        [(0.6500, 0.7782), (0.8271, 0.8626), (0.4966, 0.6318)],
    ),
    "Domain classification": Task(
        "clinc150_domain",
        ("160,000", "24,000", "27,000", "800"),
        [(0.6910, 0.7752), (0.8253, 0.8772), (0.3842, 0.6385)],
    ),
    "Skill classification": Task(
        "banking77",
        ("89,000", "5,000", "5,000", "1,400"),
        [(0.6013, 0.6616), (0.7023, 0.6938), (0.4481, 0.5390)],
    ),
    "Query rewriting": Task(
        "snips_asr",
        ("12,000,000", "42,000", "42,000", "–"),
        [(0.4277, 0.5425), (0.4006, 0.3967), (0.7954, 0.7854)],
    ),
}

# Under the name of our stand-in for each side.
ROUTING = {
    "hwu64": Side("First party", (71.87, 68.09, 64.16, 58.73, 49.06), (76.78, 75.29, 72.65, 67.54, 61.31)),
    "banking77": Side("Third party", (85.20, 51.82, 49.30, 44.35, 38.32), (94.77, 94.58, 94.19, 92.28, 90.6)),
}
