"""From a fitted pipeline and a text to its explanation."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from secondguess.classifiers.base import HasDropout
from secondguess.classifiers.fused import Fused
from secondguess.classifiers.outputs import Outputs
from secondguess.classifiers.sampling import QUANTITIES, Sampling
from secondguess.confidence.pipeline import Pipeline
from secondguess.data.rows import Rows
from secondguess.data.tokens import Token, Tokenizer
from secondguess.errors import SecondguessError
from secondguess.explain.explanation import Explanation, Word
from secondguess.explain.support import CHARACTERS, Probabilities, support
from secondguess.files.table import literal


def explain(
    pipeline: Pipeline,
    row: str | Rows,
    label: object = None,
    sampling: Sampling | None = None,
    characters: int = CHARACTERS,
) -> Explanation:
    """`row` is a text, or one row, which may hold a logged answer. `characters` bounds the work for support."""
    rows = Rows.unlabelled([row]) if isinstance(row, str) else row
    (text,) = rows.texts
    label = None if label is None else literal(label.item() if isinstance(label, np.generic) else label)
    labels = pipeline.labels
    main = pipeline.classifier.offering(HasDropout)
    sampling = sampling or pipeline.sampling
    if not labels:
        raise SecondguessError("Word-level explanations need a classifier, and this run is a rewriter.")
    if label is not None and label not in labels:
        close = difflib.get_close_matches(label, labels, n=10, cutoff=0)
        raise SecondguessError(f"There is no class '{label}'. The nearest are: {', '.join(close)}.")
    answer, confidence, log_probabilities, notes = _answer(pipeline, rows)
    words = [Word(*token) for token in Tokenizer().split(text)]
    found = Explanation(text, answer, confidence, label or answer, words=words, notes=notes)

    if sampling.passes and main:
        if not main.has_dropout():
            sampling = sampling.but(passes=1)
            notes.append("The model has no dropout, so its epistemic uncertainty cannot be measured, and shows as 0.")
        found = _decomposed(found, main, labels, sampling, pipeline.seed)
        _note_networks(found, main, sampling.pool)
    if not found.words:
        found.notes.append("The text has no words, so the answer is the model's prior.")
    elif not pipeline.words.found_in([text])[0]:
        found.notes.append("None of its words was seen in training, so it would go to review.")

    runner_up, values, step = support(text, found.words, labels.index(answer), log_probabilities, characters)
    if step > 1:
        found.notes.append(f"The text is long, so support was measured for {step} words at a time.")
    words = [replace(word, support=value) for word, value in zip(found.words, values.tolist(), strict=True)]
    return replace(found, words=words, runner_up=labels[runner_up])


def _answer(pipeline: Pipeline, rows: Rows) -> tuple[str, float, Probabilities, list[str]]:
    """The answer to explain, its confidence, the scores that it came from, and any note on whose they are."""
    classifier = pipeline.classifier

    outputs = pipeline.classify(rows) if rows.logged or not classifier.needs_answers else None
    answered = outputs is not None and outputs.predicted[0] >= 0
    if outputs and answered and not classifier.needs_answers:
        scores, notes = _own_scores(classifier, outputs)
        return outputs.answers[0], float(pipeline.score(rows, outputs).confidence[0]), scores, notes
    own = classifier.second_opinion(rows.texts)
    if own is None:
        raise SecondguessError("There is nothing to explain: this audit has neither its model nor a second opinion.")
    opinion: Any = classifier.second_opinion
    if outputs and answered:
        note = "The audited model is not at hand, so this shows what speaks for the answer by our second opinion."
        return outputs.answers[0], float(pipeline.score(rows, outputs).confidence[0]), opinion, [note]
    cause = "The audited model's answer is no label" if outputs else "The audited model is not at hand"
    note = f"{cause}, so this explains our suggestion, and its confidence is the second opinion's probability."
    return pipeline.labels[own.argmax()], float(np.exp(own.max())), opinion, [note]


def _own_scores(classifier: Fused, outputs: Outputs) -> tuple[Callable[[Sequence[str]], Any], list[str]]:
    """An audited model's answers are explained by its own scores, if it gives any."""
    main = classifier.main
    own = outputs.parts[main.role]
    if outputs.audited and "score" in own.class_scores:
        return lambda texts: main.classify(texts).class_scores["score"], []
    if outputs.audited and own.log_probabilities is not None:
        return lambda texts: main.outputs(texts).log_probabilities, []
    note = "The model gives no class scores, so support rests on its answers and our second opinion."
    return lambda texts: classifier.classify(texts).log_probabilities, [note] if outputs.audited else []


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
    text = found.text
    target = labels.index(found.label)
    read, means = main.sample_prefixes(text, sampling, seed)
    path = means.quantities(target)
    whole = means.at(-1)
    edges = [Token("", 0, 0), *read, Token("", len(text), len(text))] if read else []
    gaps = [(before.end, after.start) for before, after in pairwise(edges)]
    unread = [(start, end) for start, end in gaps if any(map(str.isalnum, text[start:end].replace("<br", "")))]
    if unread:
        found.notes.append(f"The networks read only the {'first' if unread[0][0] else 'last'} {len(read)} words.")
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
