"""A finished run at work in Python. pandas is imported only when it is used, so that loading a run is quick."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from secondguess.confidence.pipeline import Pipeline
from secondguess.console import printable, progress
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError, explaining_imports
from secondguess.explain.explainer import explain
from secondguess.explain.explanation import Explanation
from secondguess.files.table import MAX_CHARACTERS, literal, truncate_list
from secondguess.files.writing import Chunks, output_format, write_file
from secondguess.guarantee.held_out import HeldOut
from secondguess.messages import Message, SecondguessWarning
from secondguess.report.guarantee_text import answers, contradictions, percent
from secondguess.report.promise_text import below_raters
from secondguess.serving.predicting import Prediction, Request
from secondguess.serving.reading import Reader
from secondguess.serving.terms import ByClass, Certifier, Terms
from secondguess.store.guarantees import load_certificate, load_held_out
from secondguess.store.runs import Run, check_output

if TYPE_CHECKING:
    import pandas as pd

FileName = str | PathLike[str]


class Predictor:
    """What `load`, `fit` and `audit` return.

    Its methods take texts as a list, an array or a Series, or a DataFrame with a column of them. What the command line
    prints beside a result, they raise as a warning.
    """

    def __init__(self, run: Run, pipeline: Pipeline) -> None:
        self._run = run
        self._pipeline = pipeline
        self._certifier = Certifier(load_certificate(run), pipeline.labels)
        self._reader = Reader(run, pipeline.classifier)

    @property
    def labels(self) -> list[str]:
        """The classes; none for a rewriter."""
        return list(self._pipeline.labels)

    @explaining_imports()
    def predict(
        self,
        texts: Iterable[str],
        *,
        max_error: float | None = None,
        assurance: float | None = None,
        top: int | None = None,
        cover: float | None = None,
        precision: ByClass | None = None,
        recall: ByClass | None = None,
        ignore_drift: bool = False,
        spot_check: float | None = None,
    ) -> list[Prediction]:
        """A prediction for each text.

        A promise decides between `accept` and `review`. With probability `assurance`, at most `max_error` of the
        accepted answers are wrong; the accepted answers of each class in `precision` are right at least that often;
        and at least that share of the texts of each class in `recall` get its answer or go to review. `top` lists that
        many labels with their probabilities, and `cover` gives a set of labels that holds the true one that often.
        A batch that is unlike the certification rows goes to review whole, unless `ignore_drift`.
        `spot_check` draws that share of the accepted rows at random.

        >>> clear, mixed = model.predict(["refund my invoice", "my parcel password"], max_error=0.03)
        >>> clear.prediction, clear.decision, mixed.decision
        ('billing', 'accept', 'review')
        """
        request = self._request(
            self._certifier.terms(max_error, assurance, precision, recall, cover), top, ignore_drift, spot_check
        )
        found: list[Prediction] = []
        for rows in self._batches(texts):
            columns = request.answer(rows)
            values = [columns.get(name, [None] * len(rows)) for name in Prediction.__match_args__]
            found += map(Prediction, *values)
        warn(request.closing_messages())
        return found

    @explaining_imports()
    def predict_frame(
        self,
        data: Any,
        *,
        max_error: float | None = None,
        assurance: float | None = None,
        top: int | None = None,
        cover: float | None = None,
        precision: ByClass | None = None,
        recall: ByClass | None = None,
        ignore_drift: bool = False,
        spot_check: float | None = None,
    ) -> "pd.DataFrame":
        """The columns of `secondguess predict`, under the index of `data`. It takes the arguments of `predict`.

        >>> decided = model.predict_frame({"id": [7], "text": ["refund my invoice"]}, precision={"billing": 0.9})
        >>> decided[["id", "prediction", "decision"]]
           id prediction decision
        0   7    billing   accept
        """
        import pandas as pd

        from secondguess.serving.frames import as_frame

        request = self._request(
            self._certifier.terms(max_error, assurance, precision, recall, cover), top, ignore_drift, spot_check
        )
        frame = as_frame(data)
        with self._reader.open(frame) as reader:
            types, chunks = request.answer_table(reader)
            result = pd.DataFrame([row for chunk in chunks for row in chunk], index=frame.index, columns=list(types))
        for new, old in enumerate(index for index in range(frame.shape[1]) if [index] != reader.texts):
            result.isetitem(new, frame.iloc[:, old].array)  # with its own type
        warn([*reader.table.notes, *request.closing_messages()])
        return result

    @explaining_imports()
    def predict_file(
        self,
        file: FileName,
        output: FileName | Callable[[dict[str, Any], Chunks], None],
        *,
        max_error: float | None = None,
        assurance: float | None = None,
        top: int | None = None,
        cover: float | None = None,
        precision: ByClass | None = None,
        recall: ByClass | None = None,
        ignore_drift: bool = False,
        spot_check: float | None = None,
        **reading: Any,
    ) -> None:
        """`secondguess predict`: the rows stream through, so the file may be of any size.

        `output` is a file to write, or a function that gets the columns' types and the rows in chunks. `reading` takes
        `text`, `join`, `format`, `encoding` and `separator`, as the command's flags do.

        >>> model.predict_file("tickets.csv", "decided.csv", max_error=0.05)
        """
        if not callable(output):
            output = Path(output).expanduser()
            output_format(output)
            check_output(output, Path(file))
        request = self._request(
            self._certifier.terms(max_error, assurance, precision, recall, cover), top, ignore_drift, spot_check
        )
        with self._reader.open(file, labelled=False, **reading) as reader:
            types, chunks = request.answer_table(reader)
            if callable(output):
                output(types, chunks)
            else:
                write_file(output, list(types), chunks, list(types.values()))
        warn([*reader.table.notes, *request.closing_messages()])

    @explaining_imports()
    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """[N, C], in the order of `labels`. For an audit, these are the probabilities behind `suggestion`.

        >>> model.labels[model.predict_proba(["the courier is late"]).argmax()]
        'delivery'
        """
        if not self.labels:
            raise SecondguessError("Class probabilities need a classifier, and this run is a rewriter.")
        chunks = [self._pipeline.classify(rows).probabilities for rows in self._batches(texts)]
        return np.concatenate([np.empty((0, len(self.labels))), *chunks])

    @explaining_imports()
    def evaluate(
        self,
        data: Any,
        labels: Any = None,
        *,
        max_error: float | None = None,
        assurance: float | None = None,
        precision: ByClass | None = None,
        recall: ByClass | None = None,
        against: FileName | None = None,
        by: str | None = None,
        errors: FileName | None = None,
        strict: bool = False,
        html: FileName | None = None,
        certify: FileName | None = None,
        assume_random: bool = False,
        **reading: Any,
    ) -> dict[str, Any]:
        """What `secondguess evaluate --json` prints, for texts with or without their labels.

        Each keyword is that command's flag of the same name, and `reading` is as in `predict_file`, with `label`.
        With `strict`, a contradicted promise, drift, or labels that are no fair sample raise a `SecondguessError`.

        >>> model.evaluate(["refund my invoice", "the courier is late"], ["billing", "login"])["accuracy"]
        0.5
        """
        from secondguess.serving.evaluating import FileEvaluation
        from secondguess.serving.findings import alarms

        rule = self._certifier.terms(max_error, assurance, precision, recall).rule
        paths = {"against": _path(against), "errors": _path(errors), "html": _path(html), "certify": _path(certify)}
        certificate = self._certifier.certificate
        evaluation = FileEvaluation(self._run, self._pipeline, certificate, by=by, assume_random=assume_random, **paths)
        evaluation.check_outputs(data)
        with self._reader.open(data, labels, labelled=True, **reading) as reader:
            found = evaluation.of(reader, self._held_out, rule)
        failures = alarms(found) if strict else []
        if failures:
            raise SecondguessError(" ".join(failures))
        return found

    @explaining_imports()
    def explain(
        self,
        text: str | None = None,
        label: str | None = None,
        *,
        passes: int | None = None,
        pool: bool | None = None,
        decomposition: Literal["additive", "prefix"] | None = None,
        file: FileName | None = None,
    ) -> Any:
        """Each word's support for the answer; and with dropout passes, its relevance for `label` (by default the
        answer) and the doubt that it adds or removes. The keyword arguments replace the run's `mc` settings.

        It returns an `Explanation`; or with `file` in place of `text`, those of `explain_file` as a list.

        >>> max(model.explain("please refund my order").words, key=lambda word: word.support).text
        'refund'
        """
        settings: dict[str, Any] = {"passes": passes, "pool": pool, "decomposition": decomposition}
        if file is None:
            return explain(self._pipeline, _checked(text), label, self._pipeline.sampling.but(**settings))
        if text is not None:
            raise SecondguessError("Give either a text to explain, or file=.")
        return list(self.explain_file(file, label, **settings))

    def explain_file(self, file: FileName, label: str | None = None, **options: Any) -> Iterator[Explanation]:
        """Each row's explanation, as it is made. `options` are `explain`'s, and `predict_file`'s `reading`.

        >>> next(model.explain_file("tickets.csv", passes=0)).words[0].start
        0
        """
        settings = {name: options.pop(name, None) for name in ("passes", "pool", "decomposition")}
        sampling = self._pipeline.sampling.but(**settings)
        with explaining_imports(), self._reader.open(file, **options) as reader:
            batches = [rows for rows, _ in reader.batches()]  # A bad row is refused before the long wait.
        warn(reader.table.notes, depth=-1)
        single = (rows.take([index]) for rows in batches for index in range(len(rows)))
        total = sum(map(len, batches))
        for done, row in enumerate(single):
            with progress("Explaining", total) as update:  # It ends before the caller can print.
                update(completed=done, refresh=True)
                found = explain(self._pipeline, row, label, sampling)
            yield found

    def __repr__(self) -> str:
        metrics = self._run.metrics
        labels = self._pipeline.labels
        lines = [
            f"Predictor({self._run.folder})",
            f"{len(labels)} labels: {truncate_list(labels, 10)}" if labels else "A rewriter",
            f"Accuracy {percent(metrics['accuracy'])} on {self._run.manifest['data']['rows']['test']:,} test rows",
        ]
        return printable("\n".join([*lines, *answers(metrics.get("guarantee"))]))

    @cached_property
    def _held_out(self) -> HeldOut:
        return load_held_out(self._run)

    def _request(self, terms: Terms, top: int | None, ignore_drift: bool, spot_check: float | None) -> Request:
        request = Request(
            self._pipeline, self._certifier.certificate, terms.rule, terms.label_sets, top, ignore_drift, spot_check
        )
        doubts = contradictions(self._run.metrics.get("guarantee")) if request.promising else []
        warn([*terms.messages, *doubts, *below_raters(terms.rule, self._reader.schema.rater_error)], depth=1)
        return request

    def _batches(self, data: Any) -> Iterator[Rows]:
        if hasattr(data, "columns") or hasattr(data, "to_pandas") or isinstance(data, dict):
            with self._reader.open(data) as reader:
                yield from (rows for rows, _ in reader.batches())
            warn(reader.table.notes, depth=1)
        else:
            texts = [data] if isinstance(data, str) or not isinstance(data, Iterable) else data
            yield from self._reader.texts([_checked(text) for text in texts])


def warn(messages: Iterable[Message | str], depth: int = 0) -> None:
    for message in messages:
        warnings.warn(printable(str(message)), SecondguessWarning, stacklevel=4 + depth)  # at the user's call


def _path(name: FileName | None) -> Path | None:
    return None if name is None else Path(name).expanduser()


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise SecondguessError(f"A text must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise SecondguessError(f"A text may have at most {MAX_CHARACTERS:,} characters; this has {len(text):,}.")
    return literal(text)
