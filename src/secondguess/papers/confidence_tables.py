"""Tables 1 to 3 and Figures 1 and 2 of the confidence paper, from our runs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from secondguess.confidence.standard import STANDARD
from secondguess.evaluation.bootstrap import mean_interval
from secondguess.evaluation.metrics import reliability
from secondguess.evaluation.scores import confidence_scores
from secondguess.papers import routing
from secondguess.papers.published import LABEL, ROUTING, TASKS
from secondguess.report.collection import INTERVALS, SEEDS, Group, mean_and_spread
from secondguess.report.confidence_figures import importance_figure, reliability_figure
from secondguess.report.run_tables import METRICS
from secondguess.report.table import MISSING, Table, with_interval

READING = f"{SEEDS} {INTERVALS}"
PAPER_METRICS = ("pearson", "pas", "soft_f1")


def choose(groups: list[Group]) -> tuple[dict[str, Group], list[str]]:
    """For each dataset, the runs of the paper's recipe with the fewest overrides; and a list of problems."""
    wanted = dict.fromkeys([*(task.dataset for task in TASKS.values()), *ROUTING])

    def follows_paper(group: Group) -> bool:
        choices = group.first.manifest["choices"]
        other_study = str(choices.get("experiment")).startswith(("ablation", "compare_scores"))
        recipe = (choices.get("features"), choices.get("calibrator")) == ("paper", "gbdt")
        return recipe and not other_study and "consensus" not in group.scores[0]

    chosen: dict[str, Group] = {}
    problems = []
    for group in sorted(filter(follows_paper, groups), key=lambda one: (len(one.overrides), -len(one.runs))):
        if group.dataset in chosen:
            problems.append(
                f"{group.first.folder} is not comparable with {chosen[group.dataset].first.folder}, "
                "and is in the table of its sweep but not in the paper's tables."
            )
        elif group.dataset in wanted:
            chosen[group.dataset] = group
    seeds = {seed for group in chosen.values() for seed in group.by_seed}
    for dataset in wanted:
        if absent := sorted(seeds - set(chosen[dataset].by_seed if dataset in chosen else ())):
            problems.append(f"The paper's tables lack experiment=confidence dataset={dataset} for the seeds {absent}.")
    return chosen, problems


def table_1(chosen: dict[str, Group]) -> Table:
    columns = []
    for task in TASKS.values():
        ours = [MISSING] * 4
        if task.dataset in chosen:
            data = chosen[task.dataset].first.manifest["data"]
            counts = [*(data["rows"][split] for split in ("train", "dev", "test")), data["classes"]]
            ours = [f"{count:,}" if count else MISSING for count in counts]
        columns.append([task.dataset, *(f"{mine} ({theirs})" for mine, theirs in zip(ours, task.sizes, strict=True))])
    names = ["Dataset", "Train examples", "Dev examples", "Test examples", "Output classes"]
    rows = [list(row) for row in zip(names, *columns, strict=True)]
    return Table(
        "Dataset statistics, as in the paper's Table 1",
        ["Measure", *TASKS],
        rows,
        ["In brackets: the paper's private data."],
    )


def table_2(chosen: dict[str, Group]) -> Table:
    header = [f"{METRICS[name]}: {part}" for name in PAPER_METRICS for part in ("baseline", "GBDT", "difference")]
    rows = []
    for name, task in TASKS.items():
        ours = [MISSING] * len(header)
        if group := chosen.get(task.dataset):
            ours = [
                cell
                for metric in PAPER_METRICS
                for cell in (
                    group.metric("baseline", metric),
                    group.metric("calibrated", metric),
                    with_interval(group.gain(metric)),
                )
            ]
        rows += [[name, f"{task.dataset}, seeds: {len(group.runs) if group else 0}", *ours], ["", LABEL, *task.cells()]]
    return Table("Confidence calibration, as in the paper's Table 2", ["Task", "Data", *header], rows, [READING])


def baselines_table(chosen: dict[str, Group]) -> Table:
    names = ["accuracy", *PAPER_METRICS, "ece", "aurc"]
    rows = [
        [dataset, score, *(group.metric(score, name) for name in names)]
        for dataset, group in chosen.items()
        for score in group.scores[0]
        if score not in STANDARD
    ]
    note = "first_member and mc_dropout are measured against their own predictions."
    return Table(
        "The paper's Table 2 with every baseline", ["Data", "Score", *(METRICS[name] for name in names)], rows, [note]
    )


def routing_scores(chosen: dict[str, Group]) -> pd.DataFrame:
    """Both sides' scores for every test text, pairing runs of one seed. Empty if a side is missing."""
    a, b = (chosen[name].by_seed if name in chosen else {} for name in ROUTING)
    parts = [
        scores.assign(dataset=name, seed=seed)
        for seed in sorted(a.keys() & b.keys())
        for name, scores in zip(ROUTING, routing.cross_scores(a[seed], b[seed]).values(), strict=True)
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def table_3(scores: pd.DataFrame) -> Table:
    rows = []
    for dataset, (side, *quoted) in ROUTING.items():
        seeds = [part for _, part in scores[scores["dataset"] == dataset].groupby("seed")]
        leads = {name: np.stack([routing.lead(part, name) for part in seeds]) for name in routing.SCORES}  # [seeds, N]
        shares = [routing.shares(part) for part in seeds]

        def cells(score: str, outcome: str | None = None, shares: list = shares) -> list[str]:
            values = 100 * np.array([(one[outcome] if outcome else one)[score] for one in shares])
            return [mean_and_spread(column.tolist(), 1) for column in values.T]

        gains = [(leads["calibrated"] > t).mean(0) - (leads["baseline"] > t).mean(0) for t in routing.THRESHOLDS]
        lines = {
            "baseline": cells("baseline"),
            "GBDT": cells("calibrated"),
            "difference": [with_interval(mean_interval(gain), 1, 100) for gain in gains],
            f"baseline, {LABEL}": [str(share) for share in quoted[0]],
            f"GBDT, {LABEL}": [str(share) for share in quoted[1]],
            "baseline, wrong model": cells("baseline", "wrong"),
            "GBDT, wrong model": cells("calibrated", "wrong"),
            "baseline, ask again": cells("baseline", "ask_again"),
            "GBDT, ask again": cells("calibrated", "ask_again"),
            "by novelty instead": cells("novelty"),
        }
        rows += [[f"{side} ({dataset})" * (name == "baseline"), name, *line] for name, line in lines.items()]
    note = "The percent of texts whose own model is surer than the other by more than the threshold."
    title = "Routing, as in the paper's Table 3"
    return Table(title, ["Data", "Score", *map(str, routing.THRESHOLDS)], rows, [note, READING])


def figures(chosen: dict[str, Group]) -> dict[str, Figure]:
    tasks = {
        f"{name}\n({task.dataset})": chosen[task.dataset] for name, task in TASKS.items() if task.dataset in chosen
    }
    return panel_figures(tasks) if tasks else {}


def panel_figures(panels: dict[str, Group]) -> dict[str, Figure]:
    """Figures 1 and 2, with a panel for each title. The bins pool the seeds, and the importances are their mean."""
    bins, importances = {}, {}
    for title, group in panels.items():
        scores = confidence_scores(pd.concat(run.predictions for run in group.runs))
        bins[title] = {
            name: [one._asdict() for one in reliability(*scores[name][:2])] for name in ("baseline", "calibrated")
        }
        importances[title] = pd.DataFrame(run.metrics["importance"] for run in group.runs).mean().to_dict()
    return {"figure_1": reliability_figure(bins), "figure_2": importance_figure(importances)}
