"""The options under which a table could be read, for the message that refuses it. Where in doubt, there are none."""

import re
from itertools import takewhile

from secondguess.data.answers import AnswerColumns, confidence_words
from secondguess.data.matching import Match, match
from secondguess.data.naming import Naming
from secondguess.data.scales import in_order
from secondguess.data.survey import Column, score_groups, survey, words_of
from secondguess.files.columns import TEXT, ColumnSpec
from secondguess.files.headers import looks_like_data
from secondguess.files.options import option, quoted_names
from secondguess.files.table import InputTable, Row

SURVEYED, JUDGED, CELLS = 20_000, 2000, 2_000_000  # rows that are read, rows that are judged, and the most cells
_CONFIDENCE = re.compile(r"\b(conf|confidence|probs?|proba|probability|certainty|logprobs?|logit)\b|^p ")
_SCORE = re.compile(r"\bscores?\b")  # It may be anyone's, such as a customer's.
_NO_CONFIDENCE = re.compile(r"entropy|uncertain|loss|error|cost|price|latency|time|second")


def surveyed_rows(table: InputTable) -> int:
    """How many of the first rows a message about the columns may rest on."""
    return min(SURVEYED, CELLS // len(table.header))


class Proposal:
    """It reads the table's first rows. `message` puts the options on a line of their own."""

    def __init__(self, table: InputTable, naming: Naming, rows: list[Row] | None = None) -> None:
        rows = rows or table.peek(surveyed_rows(table))
        self.header, self.naming = table.header, naming
        self.headless = table.positional and looks_like_data(table.header, rows)
        names = [f"#{number}" for number in range(1, len(table.header) + 1)]
        self.columns = survey(names if self.headless else table.header, rows[:: len(rows) // JUDGED + 1])
        self.remarks, self.options = list[str](), list[str]()

    def message(self, problem: str) -> str:
        paths = {column.root for column in self.columns if column.nested}
        names = [name for index, name in enumerate(self.header) if name and index not in paths]
        nested = [column for column in self.columns if column.nested and column.name not in names]
        names += [one.name for one in sorted(nested, key=lambda one: (one.is_bookkeeping, len(one.counts) < 2))]
        listed = f"Its columns are {quoted_names(names, 30)}."
        listed = "It seems to have no header, so columns go by their position." if self.headless else listed
        options = sorted(self.options, key=lambda one: one.rpartition("#")[2]) if self.headless else self.options
        return " ".join([problem, listed, *self.remarks]) + f" Add:\n  {' '.join(options)}" * bool(options)

    def found(self, spec: ColumnSpec) -> Column | None:
        """The column that `spec` takes as things stand, if that holds plain values."""
        indices = [] if self.headless else spec.matches(self.header)
        return next((one for one in self.columns if [one.root] == indices and not one.nested), None)

    def object_at(self, spec: ColumnSpec) -> Column | None:
        """The first path into the column that `spec` takes."""
        return next((one for one in self.columns if [one.root] == spec.matches(self.header)), None)

    def for_text(self, spec: ColumnSpec) -> Column | None:
        if text := self.found(spec):
            return text
        texts = [one for one in self.columns if one.varied and one.words >= 2 and one.label_rank >= 0]
        texts = [one for one in texts if not one.is_bookkeeping]
        most = max((len(one.filled) for one in texts), default=0)

        def rank(one: Column) -> tuple[bool, bool, float]:
            return 2 * len(one.filled) > most, words_of(one.name.rpartition(".")[2]) in TEXT, one.words

        if not texts:
            self.remarks.append("None of them looks like texts.")
        return self._choose(spec, max(texts, key=rank, default=None), [])

    def for_label(self, spec: ColumnSpec, text: Column | None) -> Column | None:
        if label := self.found(spec):
            return label
        ranked = sorted(
            self._classes(text), key=lambda one: (-one.label_rank, -len(one.filled), one.numbers is not None)
        )
        ranked = [one for one in ranked if one.label_rank >= 0]
        rivals = [
            one
            for one in ranked[1:]
            if one.label_rank == ranked[0].label_rank and len(one.filled) > 0.8 * len(ranked[0].filled)
            if not one.repeats(ranked[0])
            if re.sub(r"\.\d+\.", "", one.name, count=1) != re.sub(r"\.\d+\.", "", ranked[0].name, count=1)
        ]
        return self._choose(spec, ranked[0] if ranked and not rivals else None, ranked)

    def for_target(self, spec: ColumnSpec) -> None:
        """A rewriter's source and target look alike, so only the user can tell them apart."""
        if not self.found(spec):
            self._choose(spec, None, [one for one in self.columns if one.varied and one.words >= 2])

    def for_answers(self, label_spec: ColumnSpec, columns: AnswerColumns, text: Column | None) -> None:
        """The labels and the answers together, since each shows which column the other is."""
        answer_spec = columns.column_specs()[0]
        label, answer = self.found(label_spec), self.found(answer_spec)
        labels = [label] if label and label_spec.chosen else [one for one in self._classes(text) if one.label_rank >= 0]
        others = [one for one in self.columns if one is not text and one.label_rank < 2 and not one.is_bookkeeping]
        others = [one for one in others if one.has_classes or (one.label_rank < 0 and not one.has_fractions)]
        labels.sort(key=lambda one: (one is not label, -one.label_rank))
        others.sort(key=lambda one: (one is not answer, one.label_rank))
        answers = [answer] if answer and answer_spec.chosen else [*score_groups(self.columns), *others[:40]]
        matches = [
            found
            for one in labels[:8]
            for other in answers
            if (other is answer or one is label or one.label_rank > other.label_rank) and one is not other
            if (found := match(one, other, self.naming)) and _is_plausible(found)
        ]

        def rank(one: Match) -> tuple:
            """The columns that were taken stay if they can. Then names decide, and then agreement."""
            by_label = one.label.label_rank, not one.options, one.label is label
            by_answer = not one.answer.of_scores, one.answer.label_rank < 0, round(one.kappa, 3), -len(one.answer.name)
            return one.answer is answer, by_label, by_answer

        if not matches:
            label = self.for_label(label_spec, text)
            if not answer:
                self._choose(answer_spec, None, [one for one in others if one is not label and one.has_classes])
                self.remarks.append("Or give the prefix of a column of scores for each class with dataset.scores.")
            return
        best = max(matches, key=rank)
        self._take(best, label_spec, columns, [one.answer for one in matches if one.label is best.label])

    def _take(self, best: Match, label_spec: ColumnSpec, columns: AnswerColumns, answers: list[Column]) -> None:
        answer_spec, confidence_spec = columns.column_specs()
        if best.label is not self.found(label_spec):
            self.remarks.append(f"The values of '{best.label.name}' match the answers.")
            self._choose(label_spec, best.label, [])
        if best.answer.of_scores:
            self.options += [option("scores", best.answer.name)] * (best.answer.name != columns.scores)
        elif best.answer is not self.found(answer_spec):
            self._choose(answer_spec, best.answer, [])
            if rivals := [one.name for one in answers if one.root != best.answer.root and not one.of_scores]:
                self.remarks.append(f"Other columns may hold answers too, such as {quoted_names(rivals, 15)}.")
        if any("rename" in one for one in best.options):
            self.remarks.append("The new names pair each label with its commonest answer, so check them.")
        self.options += best.options
        if columns.confidence != "" and not best.answer.of_scores:
            self.for_confidence(confidence_spec, best.answer, answers, columns.scale)

    def for_confidence(self, spec: ColumnSpec, answer: Column, answers: list[Column], scale: str | None) -> list[str]:
        """Among several models' columns, the one whose name starts as the answer's does. Returns all likely names."""

        def shared(one: Column, other: Column) -> int:
            return len([*takewhile(lambda pair: pair[0] == pair[1], zip(one.name, other.name, strict=False))])

        def is_nearest(one: Column) -> bool:
            """Whether its name is at least as like the answer's as like any rival's."""
            return all(shared(one, answer) >= shared(one, rival) for rival in rivals)

        def is_confidence(one: Column) -> bool:
            words, beside = words_of(one.name), shared(one, answer) > 2 or one.label_rank < 0
            return bool(_CONFIDENCE.search(words) or (_SCORE.search(words) and beside))

        rated = [one for one in self.columns if one.numbers is not None or in_order(confidence_words(one.filled))]
        rated = [one for one in rated if one.label_rank < 2 and not _NO_CONFIDENCE.search(words_of(one.name))]
        rivals = [one for one in answers if not (one.of_scores or one.repeats(answer))]
        named = [one for one in rated if is_confidence(one) and not one.is_bookkeeping and is_nearest(one)]
        named.sort(key=lambda one: (-shared(one, answer), one.name.count(".")))
        groups = [one.name for one in answers if one.of_scores and is_nearest(one)]
        if not (chosen := self.found(spec)) and groups:
            self.options.append(option("scores", groups[0]))
            return groups[:1]
        if not chosen and named and (len(named) == 1 or shared(named[0], answer) > 2):
            chosen = self._choose(spec, named[0], [])
        if chosen and not scale and (words := in_order(confidence_words(chosen.filled))):
            self.options.append(option("scale", words))
        return [one.name for one in named or rated if named or one.has_shares or _SCORE.search(words_of(one.name))]

    def _classes(self, text: Column | None) -> list[Column]:
        found = [one for one in self.columns if one is not text and one.has_classes]
        return [one for one in found if not one.is_bookkeeping] or [one for one in found if one.is_verdict]

    def _choose(self, spec: ColumnSpec, column: Column | None, likely: list[Column]) -> Column | None:
        if column and spec.option.startswith(("dataset.", "--")):
            twice = self.header.count(column.name) > 1
            self.options.append(spec.choosing(f"#{column.root + 1}" if twice else column.name))
            return column
        among = f", perhaps {quoted_names((one.name for one in likely), 8)}," * bool(likely)
        self.remarks.append(f"Name the {spec.obvious[0]} column{among} with {spec.option}NAME.")
        return None


def _is_plausible(found: Match) -> bool:
    """Unless its name says that a model wrote it, a column must beat chance and be no copy of the labels."""
    if found.answer.label_rank < 0 and found.label.label_rank > 0:
        return True
    return 0.2 < found.kappa < 1
