"""What a user is told of a table that was read: the columns taken, those left, and answers that look misread."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from secondguess.errors import SecondguessError
from secondguess.files.columns import column_of_path, columns_named, plain
from secondguess.files.labels import REJECTED, label_key
from secondguess.files.options import option, parse_list, quoted_names
from secondguess.files.proposals import Proposal
from secondguess.files.schema import Schema
from secondguess.files.selecting import score_columns
from secondguess.files.survey import Column, by_all_raters, first_rows, survey, words_of
from secondguess.files.table import InputTable
from secondguess.files.tally import Tally
from secondguess.files.times import looks_like_dates
from secondguess.messages import Message

_SYSTEM = re.compile(r"\b(model|llm|system|engine|prompt|checkpoint)( (name|id|version))?$")
_GROUP_NAME = re.compile(
    r"\b(id|uuid|customer|client|user|username|author|sender|account|email|thread|conversation|dialog|dialogue|chat"
    r"|session|patient|speaker|ticket|case|document|doc)( (no|number|key|name|address))?$"
)
_CLASS_NAME = re.compile(r"\b(label|class|category|intent|topic|type|status|tier|plan|segment|age|count|length)\b")
_WORKER = re.compile(r"annotator|\b(view|project|model|request) id")
_TEXT_NAME = re.compile(r"\b(subject|title|headline|heading|summary|body|description|message)\b")
_ID = re.compile(r"\S+@\S+|(?=.*\d\d)(?=.*[a-z])[\w-]{3,64}", re.IGNORECASE)


def columns_taken(table: InputTable, schema: Schema) -> Iterator[Message]:
    texts = quoted_names(table.header[index] for index in columns_named(schema.text, table.header))
    labels = f" and the {'labels' if schema.classifying else 'targets'} in '{schema.label}'" if schema.label else ""
    yield Message(f"{table.name}: the texts are in {texts}{labels}.")
    for model in schema.models.values():
        parts = [f"the answers are in '{model.prediction}'"] if model.prediction else []
        if model.confidence:
            parts.append(f"the model's confidence is in '{model.confidence}'")
        taken = _columns(table, schema.text, schema.label, model.prediction, model.confidence)
        if scored := score_columns(table.header, model.scores, taken):
            parts.append(f"{len(scored):,} columns that start with '{model.scores}' hold its scores")
        yield Message(f"{table.name}: {', and '.join(parts)}.")


class Adviser:
    """It keeps the table's first rows, so make it before they are read. `found` is `asked`, with its columns named."""

    def __init__(self, table: InputTable, asked: Schema, found: Schema) -> None:
        self.table, self.asked, self.found = table, asked, found
        self.rows = first_rows(table)
        self.header = table.header  # as those rows have it

    def on_other_columns(self) -> Iterator[Message]:
        """Each with the option that would take it."""
        others, asked, found = self._others, self.asked, self.found
        names = {kind: quoted_names(column.name for column in columns) for kind, columns in others.items()}
        if found.label and (path := by_all_raters(found.label, self.header, self.rows)) != found.label:
            yield Message(
                f"Some rows have several answers, and '{found.label}' reads only one. If they are raters' votes, "
                f"take their majority with:\n  {option('label', path)}"
            )
        if "label" in others and asked.classifying and not asked.label:
            yield Message(f"Other columns that could be labels: {names['label']}. dataset.label chooses one.")
        if "text" in others and asked.classifying:
            places = {self.table.header[index]: index for index in _columns(self.table, found.text)}
            places |= {column.name: column.root for column in others["text"][:3]}
            joined = option("text", sorted(places, key=places.__getitem__))
            yield Message(f"Text in {names['text']} was not read. To join it to the texts, add:\n  {joined}")
        if len(others.get("date", [])) > 1 and found.time and not asked.time:
            yield Message(
                f"Of {names['date']}, a change over time is looked for by '{found.time}' alone. "
                "dataset.time chooses a column, and holds the latest rows out."
            )

    @property
    def id_columns(self) -> list[str]:
        return [column.name for column in self._others.get("group", [])]

    @property
    def written_by(self) -> str | None:
        """The command of ours whose result the table is."""
        return next((command for command in ("label", "predict") if f"written by {command}" in self._others), None)

    @property
    def verdict_columns(self) -> list[str]:
        """Those that say which labels a person rejected.

        Where the labels are corrections of a rejected answer, they are true, and the model's errors are in those rows.
        """
        verdicts, label = self._others.get("verdict", []), self._column(self.found.label)
        if not (verdicts and label and self.found.classifying) or label.is_verdict:
            return []
        columns = survey(self.header, self.rows)
        return [verdict.name for verdict in verdicts if not any(_corrects(label, said, verdict) for said in columns)]

    def refuse_sparse_label(self) -> None:
        """A column such as `target` may be a mere detail of some rows. A model's answers would show that it is not."""
        label = self._column(self.found.label)
        if not label or self.asked.label or self.asked.models or not self.asked.classifying:
            return
        if 2 * len(label.filled) >= len(self.rows) or plain(label.name) in ("label", "labels"):
            return
        rivals = [column for column in self._others.get("label", []) if column.label_rank >= 0]
        fuller = [column.name for column in rivals if len(column.filled) > 1.5 * len(label.filled)]
        if fuller:
            raise SecondguessError(
                f"{self.table.name}: cannot tell which column holds the labels. '{label.name}' is empty in "
                f"{len(self.rows) - len(label.filled):,} of {len(self.rows):,} rows, unlike {quoted_names(fuller)}. "
                f"Add {option('label', label.name)}, or:\n  {option('label', fuller[0])}"
            )

    def refuse_pooled_models(self, texts: list[str], answers: list[str]) -> None:
        """For a whole table. Its texts come again with other answers, and a column tells those rows apart."""
        distinct = len(set(texts))
        if len(texts) < 1.3 * distinct or len(set(zip(texts, answers, strict=True))) == distinct:
            return
        own = [str([row.cells[index] for index in _columns(self.table, self.found.text)]) for row in self.rows]
        repeat_later = len(texts) > 1.9 * distinct and len(set(own)) > 0.9 * len(own)  # than the rows that we kept
        for column in (column for columns in self._others.values() for column in columns):
            pairs = len(set(zip(own, column.values, strict=True)))
            is_grid = column.has_classes and pairs > 0.9 * max(len(own), len(set(own)) * len(column.counts))
            is_named = _SYSTEM.search(words_of(column.name)) and not column.varied
            if is_grid or (is_named and (pairs > 1.3 * len(set(own)) or repeat_later)):
                values = list(dict.fromkeys(column.filled))
                where = self.asked.conditions
                raise SecondguessError(
                    f"{self.table.name} seems to hold several models' answers to the same texts: '{column.name}' is "
                    f"{quoted_names(values)}. A promise is about one model. A list of values in dataset.where pools "
                    f"them all the same. To audit one, add:\n  {option('where', where | {column.name: values[0]})}"
                )

    def on_confidence(self) -> Iterator[Message]:
        asked, found = self.asked.audited, self.found.audited
        if not (asked and found) or found.confidence or found.scores or asked.confidence == "":
            return
        text = f"{self.table.name}: no confidence column was found, so the answers are judged without one."
        proposal = self._proposal()
        if likely := proposal.likely_confidences(asked):
            remedy = f"add:\n  {' '.join(proposal.options)}" if proposal.options else "name it with dataset.confidence."
            place = "the columns that start with " if "dataset.scores" in remedy else ""
            text += f" If it is in {place}{quoted_names(likely)}, {remedy}"
        yield Message(text)

    def refuse_other_names(self, tally: Tally) -> None:
        """Where the answers seem to use other names than the labels, nothing can be judged."""
        classes = tally.given.classes
        if not tally.answered:
            key = "dataset.join_on" if self.table.joined else "dataset.prediction"
            raise SecondguessError(f"Every answer is empty. Check {key}.")
        if 2 * tally.strange.total() >= tally.answered and 2 * len(tally.unnamed) >= len(tally.known):
            theirs = f"The model says {tally.strangest}"
        elif classes and tally.known.keys().isdisjoint(map(label_key, classes)):
            theirs = f"The columns of scores are for {quoted_names(classes, 10)}"
        else:
            return
        ours = f"the column '{self.found.label}', taken for the labels, has {quoted_names(tally.known.values(), 10)}"
        proposal = self._proposal()
        refusal = proposal.refusal(f"{self.table.name}: the answers are not the labels. {theirs}; {ours}.")
        if proposal.options:
            raise refusal
        raise SecondguessError(f"{refusal} If they are other names for the classes, pair them with dataset.rename.")

    def _column(self, name: str | None) -> Column | None:
        others = set(range(len(self.header))) - set(_columns(self.table, name))
        return next(iter(survey(self.header, self.rows, others)), None)

    def _proposal(self) -> Proposal:
        return Proposal(self.table, self.rows, self.asked, self.asked.specs())

    @cached_property
    def _others(self) -> dict[str, list[Column]]:
        """By kind. Paths through a list are details, as are those into the objects of the labels and the answers."""
        header, found = self.header, self.found
        names = found.text, found.label, *parse_list(found.label or ""), found.group, self.asked.time
        taken = _columns(self.table, *names, *found.conditions)
        for model in found.models.values():
            taken += [*_columns(self.table, model.prediction, model.confidence), *score_columns(header, model.scores)]
        roots = {index: column_of_path(header[index], header[:index]) for index in taken}
        of_texts = {roots[index] for index in _columns(self.table, found.text)}
        objects = [root for root in roots.values() if root is not None and root not in of_texts]
        others: dict[str, list[Column]] = {}
        for column in survey(header, self.rows, {*taken, *objects}):
            if not (column.nested and re.search(r"\.\d+\.", column.name)):
                others.setdefault(_kind(column), []).append(column)
        return others


def _columns(table: InputTable, *names: str | None) -> list[int]:
    return [index for name in names for index in columns_named(name, table.header)]


def _corrects(label: Column, said: Column, verdict: Column) -> bool:
    """Whether the label is what was `said` in the accepted rows, and something else in the rejected ones."""
    rows = [row for row in zip(label.keys, said.keys, verdict.keys, strict=True) if all(row)]
    fitting = Counter(key in REJECTED for truth, answer, key in rows if (truth != answer) == (key in REJECTED))
    sizes = Counter(key in REJECTED for _, _, key in rows)
    return len(sizes) == 2 and all(fitting[rejected] > 0.9 * size for rejected, size in sizes.items())


def _kind(column: Column) -> str:
    values, distinct = column.filled, set(column.filled)
    words = words_of(column.name.rpartition(".")[2] if column.nested else column.name)
    if words == "source" and "model" in distinct and distinct <= {"model", "reviewed"}:
        return "written by label"
    if words == "decision" and "accept" in distinct and distinct <= {"accept", "review"}:
        return "written by predict"
    if column.is_verdict:
        return "verdict"
    if len(distinct) < 2:
        return ""
    if looks_like_dates(column.name, values[:200]):
        return "date"
    if (column.words >= 3 and column.varied) or (_TEXT_NAME.search(words) and column.words >= 2):
        return "text" if column.label_rank >= 0 else ""  # What the model wrote may give the label away.
    id_like = _GROUP_NAME.search(words) or (len(distinct) >= 20 and all(map(_ID.fullmatch, values[:200])))
    if id_like and not _CLASS_NAME.search(words):
        return "group" if 5 <= len(distinct) <= 0.8 * len(values) and not _WORKER.search(words) else ""
    return "label" if column.has_classes and not column.is_bookkeeping and not column.nested else ""
