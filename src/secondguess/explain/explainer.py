"""From a fitted pipeline and a text to its explanation."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from secondguess.classifiers.base import HasDropout
from secondguess.classifiers.outputs import Outputs
from secondguess.classifiers.sampling import QUANTITIES, Sampling
from secondguess.confidence.pipeline import Pipeline
from secondguess.data.rows import Rows
from secondguess.data.tokens import Tokenizer
from secondguess.errors import SecondguessError
from secondguess.explain.explanation import Explanation, Word
from secondguess.explain.support import Probabilities, support


def explain(pipeline: Pipeline, text: str, label: str | None = None, sampling: Sampling | None = None) -> Explanation:
    labels = pipeline.labels
    main = pipeline.classifier.offering(HasDropout)
    sampling = sampling or pipeline.sampling
    if not labels:
        raise SecondguessError("Word-level explanations need a classifier, and this run is a rewriter.")
    if label is not None and label not in labels:
        close = difflib.get_close_matches(label, labels, n=10, cutoff=0)
        raise SecondguessError(f"There is no class '{label}'. The nearest are: {', '.join(close)}.")
    answer, confidence, log_probabilities, notes = _answer(pipeline, text)
    words = [Word(*token) for token in Tokenizer().split(text)]
    found = Explanation(text, answer, confidence, label or answer, [], words, {}, {}, {}, [], notes, [], [])

    if sampling.passes and main and main.has_dropout():
        found = _decomposed(found, main, labels, sampling, pipeline.seed)
        _note_networks(found, main, sampling.pool)
    if not found.words:
        found.notes.append("The text has no words, so the answer is the model's prior.")
    elif not pipeline.words.found_in([text])[0]:
        found.notes.append("None of its words was seen in training, so it would go to review.")

    runner_up, values, step = support(text, found.words, labels.index(answer), log_probabilities)
    if step > 1:
        found.notes.append(f"The text is long, so support was measured for {step} words at a time.")
    words = [replace(word, support=value) for word, value in zip(found.words, values.tolist(), strict=True)]
    return replace(found, words=words, runner_up=labels[runner_up])


def _answer(pipeline: Pipeline, text: str) -> tuple[str, float, Probabilities, list[str]]:
    """The answer to explain, its confidence, the scores that it came from, and any note on whose they are."""
    classifier = pipeline.classifier

    def own_scores(outputs: Outputs) -> np.ndarray | None:
        """An audited model's answers are explained by its own scores, if it gives any."""
        return next(iter(outputs.parts.values())).class_scores.get("score") if outputs.audited else None

    def scores(texts: Sequence[str]) -> Any:
        outputs = classifier.classify(texts)
        own = own_scores(outputs)
        return outputs.log_probabilities if own is None else own

    rows = Rows.unlabelled([text])
    outputs = None if classifier.needs_answers else pipeline.classify(rows)
    if outputs and outputs.predicted[0] >= 0:
        notes = []
        if outputs.audited and own_scores(outputs) is None:
            notes.append("The model gives no class scores, so support rests on its answers and our second opinion.")
        return outputs.answers[0], float(pipeline.score(rows, outputs).confidence[0]), scores, notes
    own = classifier.second_opinion([text])
    if own is None:
        raise SecondguessError("There is nothing to explain: this audit has neither its model nor a second opinion.")
    cause = "The audited model is not at hand" if classifier.needs_answers else "The audited model's answer is no label"
    note = f"{cause}, so this explains our suggestion, and its confidence is the second opinion's probability."
    return pipeline.labels[own.argmax()], float(np.exp(own.max())), classifier.second_opinion, [note]  # type: ignore[return-value]


def _note_networks(found: Explanation, networks: Any, pooled: bool) -> None:
    """Which members were sampled, and whether their answer was overruled."""
    outputs = networks.classify([found.text])
    if outputs.members is not None:
        found.members.extend(range(len(outputs.members) if pooled else 1))
    if (own := outputs.answers[0]) != found.prediction:
        found.notes.append(
            f"A second opinion changed the answer from the networks' '{own}'. Support is for the final answer; "
            "relevance and uncertainty are the networks' own."
        )


def _decomposed(found: Explanation, main: HasDropout, labels: list[str], sampling: Sampling, seed: int) -> Explanation:
    """With the papers' view, of the words that the networks read."""
    text, target = found.text, labels.index(found.label)
    read, means = main.sample_prefixes(text, sampling, seed)
    path, whole = means.quantities(target), means.at(-1)
    unread = []
    for start, end in [(0, read[0].start), (read[-1].end, len(text))] if read else []:
        if any(map(str.isalnum, text[start:end].replace("<br", ""))):
            unread.append((start, end))
            found.notes.append(f"The networks read only the {'first' if start else 'last'} {len(read)} words.")
    if unread:
        found.notes.append("Support is measured for those alone, though a second opinion may read on.")
    diagonals = zip(labels, whole.aleatoric.tolist(), whole.epistemic.tolist(), strict=True)
    return replace(
        found,
        words=[Word(*token, *change) for token, change in zip(read, path.diff(dim=0).tolist(), strict=True)],
        empty=dict(zip(QUANTITIES, path[0].tolist(), strict=True)),
        final=dict(zip(QUANTITIES, path[-1].tolist(), strict=True)),
        by_class={name: {"aleatoric": noise, "epistemic": doubt} for name, noise, doubt in diagonals},
        unread=unread,
        posterior=means.probability[:, target].tolist(),
        spread=means.epistemic[:, target].sqrt().tolist(),
    )
