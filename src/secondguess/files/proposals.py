"""The options under which a table could be read, for the message that refuses it. Where in doubt, there are none."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.columns import PREDICTION, TEXT, ColumnSpec, looks_like_data
from secondguess.files.matching import Match, foretold, label_group, match, score_groups
from secondguess.files.options import option, parse_list, quoted_names
from secondguess.files.reading import open_table
from secondguess.files.scales import confidence_words, in_order
from secondguess.files.schema import ModelColumns, Schema, Specs
from secondguess.files.survey import Column, by_all_raters, by_question, first_rows, survey, words_of
from secondguess.files.table import InputTable, Row

JUDGED = 2000  # rows
MOST_BESIDE, LARGEST_BESIDE = 10, 50_000_000  # files and bytes, among which the answers are looked for
CLEARLY = 2.5  # standard errors
UNLABELLED = "If it has no labels yet, `secondguess label` gets them with the fewest reviews."
_CONFIDENCE = re.compile(r"\b(conf|confidence|probs?|proba|probability|certainty|logprobs?|logit)\b|^p ")
_SCORE = re.compile(r"\bscores?\b")  # It may be anyone's, such as a customer's.
_NO_CONFIDENCE = re.compile(r"entropy|uncertain|loss|error|cost|price|latency|time|second")


class Proposal:
    """Remarks and options, gathered from a table's first `rows`. `asked` and `specs` are what was looked for."""

    def __init__(self, table: InputTable, rows: list[Row], asked: Schema, specs: Specs) -> None:
        self.name, self.header = table.name, table.header
        self.asked, self.specs = asked, specs
        self.headless = table.positional and looks_like_data(table.header, rows)
        names = [f"#{number}" for number in range(1, len(table.header) + 1)] if self.headless else table.header
        self.rows = rows[:: len(rows) // JUDGED + 1]
        self.columns = survey(names, self.rows)
        self.remarks: list[str] = []
        self.options: list[str] = []

    def refusal(self, problem: str) -> SecondguessError:
        """The options stand on a line of their own, ready to paste."""
        text, *_ = [self._for_text(spec) for spec in self.specs["text"].parts()]
        label = self.specs.get("label")
        if label and not self.asked.classifying:
            self._for_target(label)
        elif label and self.asked.audited:
            self._for_answers(label, self.asked.audited, text)
        elif label and (label.required or label.matches(self.header)):
            self._for_label(label, text)
        if self.headless:
            self.options.sort(key=lambda typed: typed.rpartition("#")[2])
        sentences = [problem, self._listing(), *self.remarks]
        if self.options:
            sentences.append(f"Add:\n  {' '.join(self.options)}")
        return SecondguessError(" ".join(sentences))

    def likely_confidences(self, model: ModelColumns) -> list[str]:
        """For a table that was read without a confidence. `options` then has the option, if one is plain."""
        spec, label = model.specs["prediction"], self._found(self.specs["label"])
        answer = self._found(spec) or self._found(spec, nested=True)
        if not (answer and label):
            return []
        others = [*score_groups(self.columns), *(column for column in self.columns if column.has_classes)][:40]
        answers = [column for column in others if column is not label and match(label, column, self.asked.naming)]
        return [name for name in self._for_confidence(model, answer, answers) if name != label.name]

    def _listing(self) -> str:
        if self.headless:
            return "It seems to have no header, so columns go by their position."
        objects = {column.root for column in self.columns if column.nested}
        names = [name for index, name in enumerate(self.header) if name and index not in objects]
        paths = [column for column in self.columns if column.nested and column.name not in names]
        paths.sort(key=lambda column: (column.is_bookkeeping, len(column.counts) < 2))
        return f"Its columns are {quoted_names([*names, *(column.name for column in paths)], 30)}."

    def _found(self, spec: ColumnSpec, nested: bool = False) -> Column | None:
        """The column that `spec` takes as things stand if it holds plain values, or else the first path into it."""
        indices = [] if self.headless else spec.matches(self.header)
        return next((column for column in self.columns if [column.root] == indices and column.nested == nested), None)

    def _for_text(self, spec: ColumnSpec) -> Column | None:
        if text := self._found(spec):
            return text
        texts = [column for column in self._sentences() if column.label_rank >= 0 and not column.is_bookkeeping]
        most = max((len(column.filled) for column in texts), default=0)
        label = self._found(self.specs["label"]) if "label" in self.specs and self.asked.classifying else None

        def rank(column: Column) -> tuple[bool, bool, bool, float]:
            is_named = words_of(column.name.rpartition(".")[2]) in TEXT
            is_telling = label is not None and 1 < len(texts) < 10 and foretold(column, label) > CLEARLY
            return 2 * len(column.filled) > most, is_named, is_telling, column.words

        texts = sorted(texts, key=rank, reverse=True)
        if not texts:
            self.remarks.append("None of them looks like texts.")
        elif len(texts) > 1:
            names = quoted_names(column.name for column in texts)
            self.remarks.append(f"There is text in {names}; a list, [a,b], joins several.")
        return self._choose(spec, texts[0] if texts else None)

    def _for_target(self, spec: ColumnSpec) -> None:
        """A rewriter's source and target look alike, so only the user can tell them apart."""
        if not self._found(spec):
            self._choose(spec, None, self._sentences())

    def _for_label(self, spec: ColumnSpec, text: Column | None) -> Column | None:
        if label := self._found(spec):
            return label
        likely = self._labels(text)
        likely.sort(key=lambda column: (-column.label_rank, -len(column.filled), column.numbers is not None))
        clear = not any(_is_rival(column, likely[0]) for column in likely[1:])
        if likely and by_question(likely[0].name, self.header, self.rows)[1]:
            clear = True
        if not likely or not (likely[0].label_rank > 0 or self.headless or _goes_with(likely[0], text)):
            self.remarks.append(UNLABELLED)
            clear = False
        return self._choose(spec, likely[0] if clear else None, likely)

    def _for_answers(self, label_spec: ColumnSpec, model: ModelColumns, text: Column | None) -> None:
        """The labels and the answers together, since each shows which column the other is."""
        answer_spec = model.specs["prediction"]
        label, answer = self._found(label_spec), self._found(answer_spec)
        labels = [label] if label and label_spec.chosen else self._labels(text)
        labels.sort(key=lambda column: (column is not label, -column.label_rank))
        others = [column for column in self.columns if column is not text and _may_be_answers(column)]
        others.sort(key=lambda column: (column is not answer, column.label_rank))
        answers = [answer] if answer and answer_spec.chosen else [*score_groups(self.columns), *others[:40]]
        tried = [
            match(truth, said, self.asked.naming)
            for truth in labels[:8]
            for said in answers
            if said.name not in parse_list(truth.name)
            if truth is not said and (said is answer or truth is label or truth.label_rank > said.label_rank)
        ]
        matches = [found for found in tried if found and _is_plausible(found)]

        def rank(found: Match) -> tuple[bool | float, ...]:
            """The columns that were taken stay if they can. Then names decide, and then agreement."""
            said = found.answer
            by_label = found.label.label_rank, found.naming == self.asked.naming, found.label is label
            by_answer = not said.of_scores, said.label_rank < 0, round(found.kappa, 3), -len(said.name)
            return said is answer, *by_label, *by_answer

        if matches:
            best = max(matches, key=rank)
            self._take(best, label_spec, model, [found.answer for found in matches if found.label is best.label])
            return
        label = self._for_label(label_spec, text)
        if not answer and not (label and self._for_positive(label, model)):
            self._choose(answer_spec, None, [column for column in others if column is not label and column.has_classes])
            self.remarks.append(
                "Or give the prefix of a column of scores for each class with dataset.scores, or a second file with "
                "dataset.join=FILE dataset.join_on=COLUMN."
            )
            self._for_join()

    def _for_join(self) -> None:
        """A file beside this one that has its keys and answers, but no texts of its own."""
        keys = {column.name: set(column.filled) for column in self.columns if column.varied and not column.nested}
        path = Path(self.name)
        beside = sorted(path.parent.iterdir()) if path.is_file() and not self.asked.join else []
        tables = [file for file in beside if file.suffix in (".csv", ".tsv", ".jsonl") and file != path]
        for file in tables if len(tables) <= MOST_BESIDE else ():
            if key := _key_of_answers(file, keys):
                self.options += [option("join", str(file)), option("join_on", key)]
                return

    def _for_positive(self, label: Column, model: ModelColumns) -> bool:
        """Whether a column is the probability of one of two classes."""
        spec = model.specs["confidence"]
        named = self._found(spec)
        rated = [named] if named else [column for column in self.columns if _may_be_confidence(column)]
        rated = [column for column in rated if column is named or column.has_shares]
        if len(label.counts) != 2 or len(rated) != 1 or rated[0].numbers is None:
            return False
        numbers, keys = np.nan_to_num(rated[0].numbers), np.array(label.keys)
        positive = label.values[label.keys.index(max(label.counts, key=lambda key: numbers[keys == key].mean()))]
        self.remarks.append(f"'{rated[0].name}' may be the probability of the class '{positive}'.")
        if not named:
            self._choose(spec, rated[0])
        self.options.append(option("positive", positive))
        return True

    def _take(self, best: Match, label_spec: ColumnSpec, model: ModelColumns, answers: list[Column]) -> None:
        answer, naming = best.answer, self.asked.naming
        if best.label is not self._found(label_spec):
            self.remarks.append(f"The values of '{best.label.name}' match the answers.")
            self._choose(label_spec, best.label)
        if answer.of_scores and answer.name != model.scores:
            self.options.append(option("scores", answer.name))
        if not answer.of_scores and answer is not self._found(model.specs["prediction"]):
            self._choose(model.specs["prediction"], answer)
            if rivals := [column.name for column in answers if column.root != answer.root and not column.of_scores]:
                self.remarks.append(f"Other columns may hold answers too, such as {quoted_names(rivals, 15)}.")
        if best.naming.renames != naming.renames:
            self.remarks.append("The new names pair each label with its commonest answer, so check them.")
            self.options.append(option("rename", best.naming.renames))
        if best.naming.extract != naming.extract:
            self.options.append("dataset.extract=true")
        if model.confidence != "" and not answer.of_scores:
            self._for_confidence(model, answer, answers)

    def _for_confidence(self, model: ModelColumns, answer: Column, answers: list[Column]) -> list[str]:
        """Among several models' columns, the one whose name starts as the answer's does. Returns all likely names."""
        rivals = [column for column in answers if not (column.of_scores or column.repeats(answer))]

        def is_nearest(column: Column) -> bool:
            """Whether its name is at least as like the answer's as like any rival's."""
            return all(_shared(column, answer) >= _shared(column, rival) for rival in rivals)

        spec = model.specs["confidence"]
        chosen = self._found(spec)
        groups = [column for column in answers if column.of_scores and is_nearest(column)]
        if groups and not chosen:
            self.options.append(option("scores", groups[0].name))
            paired = match(answer, groups[0], self.asked.naming)
            if paired and paired.naming.renames != self.asked.naming.renames:  # A list of scores names no classes.
                self.options.append(option("rename", paired.naming.renames))
            return [groups[0].name]
        rated = [column for column in self.columns if _may_be_confidence(column)]
        named = [column for column in rated if _is_named_confidence(column, answer) and is_nearest(column)]
        named.sort(key=lambda column: (-_shared(column, answer), column.name.count(".")))
        if not chosen and named and (len(named) == 1 or _shared(named[0], answer) > 2):
            chosen = self._choose(spec, named[0])
        words = in_order(confidence_words(chosen.filled)) if chosen and not model.scale else None
        if words:
            self.options.append(option("scale", words))
        likely = named or [column for column in rated if column.has_shares or _SCORE.search(words_of(column.name))]
        return [column.name for column in likely]

    def _sentences(self) -> list[Column]:
        return [column for column in self.columns if column.varied and column.words >= 2]

    def _labels(self, text: Column | None) -> list[Column]:
        found = [column for column in self.columns if column is not text and column.label_rank >= 0]
        plain = [column for column in found if not column.is_bookkeeping]
        if whole := label_group([column for column in plain if not column.made_by]):
            plain = [whole, *(column for column in plain if column.name not in parse_list(whole.name))]
        verdicts = [column for column in found if column.is_verdict and column.has_classes]
        return [column for column in plain if column.has_classes] or verdicts

    def _choose(self, spec: ColumnSpec, column: Column | None, likely: list[Column] | None = None) -> Column | None:
        if column and column.made_by:
            kind = "a column for each class" if column.made_by == "one_hot" else "raters' votes"
            self.remarks.append(f"There seem to be labels in {column.name}, as {kind}.")
            is_flag = spec.option.startswith("-")
            self.options.append(spec.choosing(column.name) if is_flag else option(column.made_by, column.name))
        elif column:
            path, questions = by_question(column.name, self.header, self.rows)
            if questions:
                self.remarks.append(f"It answers several questions: {quoted_names(questions)}.")
            if spec is self.specs.get("label"):
                path = by_all_raters(path, self.header, self.rows)
            self.options.append(spec.choosing(f"#{column.root + 1}" if self.header.count(path) > 1 else path))
        else:
            among = f", perhaps {quoted_names((other.name for other in likely), 8)}," if likely else ""
            self.remarks.append(f"Name the {spec.obvious[0]} column{among} with {spec.option}NAME.")
        return column


def _key_of_answers(file: Path, keys: dict[str, set[str]]) -> str | None:
    texts, answers = ColumnSpec("", None, TEXT), ColumnSpec("", None, (*PREDICTION, "response"))
    with suppress(SecondguessError, OSError):
        if file.is_file() and file.stat().st_size < LARGEST_BESIDE:
            with open_table(file, [answers]) as table:
                columns = survey(table.header, first_rows(table))
            if answers.is_in(table.header) and not texts.is_in(table.header):
                shared = (column.name for column in columns if keys.get(column.name, set()) & set(column.filled))
                return next(shared, None)
    return None


def _goes_with(label: Column, text: Column | None) -> bool:
    """Whether a column whose name says nothing of labels has to do with the texts. Few rows cannot show that."""
    if label.is_circumstance:
        return False
    return text is None or len(label.filled) < 100 or foretold(text, label) > CLEARLY


def _is_rival(column: Column, best: Column) -> bool:
    """Whether it is as likely to be the labels, and not the same labels again or another annotator's."""
    paths = {re.sub(r"\.\d+\.", "", name, count=1) for name in (column.name, best.name)}
    alike = column.label_rank == best.label_rank and len(column.filled) > 0.8 * len(best.filled)
    return alike and len(paths) > 1 and not column.repeats(best)


def _may_be_answers(column: Column) -> bool:
    written = column.label_rank < 0 and not column.has_fractions
    return column.label_rank < 2 and not column.is_bookkeeping and (column.has_classes or written)


def _is_plausible(found: Match) -> bool:
    """Unless its name says that a model wrote it, a column must beat chance and be no copy of the labels."""
    return found.answer.label_rank < 0 < found.label.label_rank or 0.2 < found.kappa < 1


def _may_be_confidence(column: Column) -> bool:
    rated = column.numbers is not None or bool(in_order(confidence_words(column.filled)))
    return rated and column.label_rank < 2 and not _NO_CONFIDENCE.search(words_of(column.name))


def _is_named_confidence(column: Column, answer: Column) -> bool:
    words = words_of(column.name)
    beside = _shared(column, answer) > 2 or column.label_rank < 0
    return not column.is_bookkeeping and bool(_CONFIDENCE.search(words) or (beside and _SCORE.search(words)))


def _shared(column: Column, other: Column) -> int:
    """How many characters their names start with alike."""
    same = [left == right for left, right in zip(column.name, other.name, strict=False)]
    return [*same, False].index(False)
