"""The word-level paper's analyses as a callback. Its keys say how much of the test split each one uses."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.classifiers.sampling import MAX_PREFIX_WORDS
from secondguess.data.dataset import Dataset
from secondguess.errors import SecondguessError
from secondguess.evaluation.callbacks import Evaluation, Evaluator
from secondguess.files.table import truncate_list
from secondguess.papers.word_level import run_study
from secondguess.papers.word_report import study_section
from secondguess.store.component import Count


class Study(Evaluator):
    positive: str
    mask_seeds: Annotated[int, Field(ge=1, le=100)]
    corpus_texts: Count
    corpus_max_words: Count | None
    pairs: Count
    pair_max_words: Count
    sample_texts: Count
    sample_max_words: Count

    def problems(self, experiment: Any) -> Iterator[str]:
        if not (experiment.mc.passes and experiment.model.offering(RecurrentEnsemble)):
            yield "study: the word-level analyses need a recurrent model, and mc.passes above 0."
        if experiment.mc.decomposition == "prefix" and (experiment.tokens.max_length or 1e9) > MAX_PREFIX_WORDS:
            yield f"mc.decomposition=prefix in a study needs tokens.max_length of at most {MAX_PREFIX_WORDS}."

    def check_data(self, dataset: Dataset) -> None:
        labels = sorted(set(dataset.train.labels))
        if self.positive not in labels:
            raise SecondguessError(
                f"study.positive={self.positive} is not among the classes: {truncate_list(labels, 20)}."
            )

    def evaluate(self, evaluation: Evaluation) -> None:
        fitted = evaluation.fitted
        findings = run_study(self, fitted.pipeline, fitted.standard.train, evaluation.dataset.test, fitted.main.cached)
        evaluation.results["word_level"] = findings.numbers
        evaluation.sections.append(study_section(findings, evaluation.folder))
