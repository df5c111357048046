"""`hf:NAME`: a published classifier with its own confidence. There is no run behind it, and so no certificate."""

from collections.abc import Iterator
from typing import Any, NoReturn

from secondguess.classifiers.fused import Fused
from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.transformer.published import Pretrained
from secondguess.confidence.calibrators.softmax import Softmax
from secondguess.confidence.novelty import KnownWords
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import printable
from secondguess.errors import SecondguessError
from secondguess.explain.explanation import Explanation
from secondguess.files.options import option, parse_list
from secondguess.files.schema import Schema
from secondguess.files.table import truncate_list
from secondguess.guarantee.promises import Promise
from secondguess.serving.predictor import FileName, Predictor
from secondguess.serving.reading import Reader
from secondguess.serving.terms import Certifier, Terms

SAMPLING = Sampling(passes=20, decomposition="prefix")


class PublishedPredictor(Predictor):
    def __init__(self, model: Pretrained) -> None:
        self._model = model
        self._pipeline = Pipeline(
            classifier=Fused.of({model.role: model}, {}),
            features=[],
            calibrator=Softmax(),
            novelty=None,
            words=KnownWords(None),
            sampling=SAMPLING,
            seed=0,
        )
        self._certifier = _Uncertified(model)
        self._reader = _NewReader(model)

    def predict_file(self, file: FileName, output: Any, **options: Any) -> None:
        Predictor.predict_file(self._for_columns(options.get("text")), file, output, **options)

    def explain_file(self, file: FileName, label: str | None = None, **options: Any) -> Iterator[Explanation]:
        return Predictor.explain_file(self._for_columns(options.get("text")), file, label, **options)

    def evaluate(self, *_: Any, **__: Any) -> NoReturn:
        raise _needs_an_audit(self._model, "no held-out rows to compare with")

    def __repr__(self) -> str:
        labels = f"{len(self.labels)} labels: {truncate_list(self.labels, 10)}"
        return printable(f"Predictor(hf:{self._model.name})\n{labels}")

    def _for_columns(self, text: str | None) -> "PublishedPredictor":
        """Two are a pair."""
        return PublishedPredictor(self._model.model_copy(update={"pair": len(parse_list(text or "")) == 2}))


class _Uncertified(Certifier):
    def __init__(self, model: Pretrained) -> None:
        super().__init__(None, model.labels)
        self._model = model

    def _certify(self, promises: tuple[Promise, ...], assurance: float | None, cover: float | None) -> Terms:
        if promises or cover:
            raise _needs_an_audit(self._model, "no certificate")
        return Terms(None, None, [])


class _NewReader(Reader):
    def __init__(self, model: Pretrained) -> None:
        self.schema = Schema.asked({})
        self._classes = set(model.labels)


def _needs_an_audit(model: Pretrained, lack: str) -> SecondguessError:
    command = f"secondguess audit FILE model=pretrained {option('name', model.name, 'model.{}=')}"
    return SecondguessError(f"hf:{model.name} has {lack}. Make a run from labelled texts first: {command}")
