"""From a fitted pipeline and a text to its explanation."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from secondguess.classifiers.base import HasDropout
from secondguess.classifiers.sampling import QUANTITIES, Sampling
from secondguess.confidence.pipeline import Pipeline
from secondguess.data.tokens import Tokenizer
from secondguess.errors import SecondguessError
from secondguess.explain.explanation import Explanation, Word
from secondguess.explain.support import support


def explain(pipeline: Pipeline, text: str, label: str | None = None, sampling: Sampling | None = None) -> Explanation:
    labels, main, sampling = pipeline.labels, pipeline.classifier.main, sampling or pipeline.sampling
    if not labels:
        raise SecondguessError("Word-level explanations need a classifier, and this run is a rewriter.")
    if label is not None and label not in labels:
        close = difflib.get_close_matches(label, labels, n=10, cutoff=0)
        raise SecondguessError(f"There is no class '{label}'. The nearest are: {', '.join(close)}.")
    scored = pipeline.score([text])
    answer = scored.outputs.answers[0]
    words = [Word(*token) for token in Tokenizer().split(text)]
    found = Explanation(
        text, answer, float(scored.confidence[0]), label or answer, [], words, {}, {}, {}, [], [], [], []
    )

    if sampling.passes and isinstance(main, HasDropout) and main.has_dropout():
        found = _decomposed(found, main, labels, sampling, pipeline.seed)
        if scored.outputs.members is not None:
            found.members.extend(range(len(scored.outputs.members) if sampling.pool else 1))
        if (own := scored.outputs.parts[main.role].answers[0]) != answer:
            found.notes.append(
                f"A second opinion changed the answer from the networks' '{own}'. Support is for the final answer; "
                "relevance and uncertainty are the networks' own."
            )
    if not found.words:
        found.notes.append("The text has no words, so the answer is the model's prior.")
    elif not scored.eligible[0]:
        found.notes.append("None of its words was seen in training, so it would go to review.")

    def log_probabilities(texts: Sequence[str]) -> np.ndarray:
        scores = pipeline.classifier.classify(texts).log_probabilities
        assert scores is not None
        return scores

    runner_up, values, step = support(text, found.words, labels.index(answer), log_probabilities)
    if step > 1:
        found.notes.append(f"The text is long, so support was measured for {step} words at a time.")
    words = [replace(word, support=value) for word, value in zip(found.words, values.tolist(), strict=True)]
    return replace(found, words=words, runner_up=labels[runner_up])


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
