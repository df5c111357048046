"""Which class a label or a model's answer names, under `dataset.rename` and `dataset.extract`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from secondguess.files.labels import answer_keys, label_key, spellings
from secondguess.files.nested import parsed
from secondguess.files.options import parse_mapping
from secondguess.files.table import literal

_LETTER = r"[^\W_\u2e80-\ud7ff]"  # of a script that puts spaces between its words
_NEGATION = re.compile(r"(\bnot?|\bnon|n['’]t)([ -]+(an?|the|about|really))*[ *\"'-]*$", re.IGNORECASE)
_ABOUT_CERTAINTY = re.compile("conf|prob|score|certain", re.IGNORECASE)

_ANSWER = "answer|label|class|category|classification|prediction|verdict|decision|result|output|response|solution|final"
_ASIDE = "reason|explan|rational|thought|think|analys|justif|why|note|step|option|altern|not|text|input"
_GAP = r"""[\s*_`"'“‘\[(]*"""
_MARKERS = (  # the most telling first
    re.compile(rf"(final[ _](\w+[ _])?({_ANSWER})( is:?|{_GAP}[:=])|\\boxed\{{(\\text\w*\{{)?){_GAP}", re.IGNORECASE),
    re.compile(rf"(?<![a-z])({_ANSWER})( is)?{_GAP}[:=]{_GAP}", re.IGNORECASE),
    re.compile(rf"^[ *#_-]*+(?!{_ASIDE})(\w+( \w+)?[*_]*:|(?<=#### ))[ *_`'\"]*", re.IGNORECASE | re.MULTILINE),
)
_LINK = re.compile(rf"""[ *_`"'”’]*([,/&+|#]|,? ?\b(or|and)\b){_GAP}""", re.IGNORECASE)

# Tags are written <think>, [THINK], ◁think▷ or <|begin_of_thought|>. Brackets may also hold a mere remark.
_OPENING = r"(?:<\|?|◁|\[(?=/?(?:think|thought|reason)\w*\]))(?:(?P<closes>/|end_of_)|begin_of_)?"
_TAG = re.compile(rf"{_OPENING}(?P<name>[a-z][\w:-]*)(?: \w+=[^<>]*)?\|?[>▷\]]", re.IGNORECASE)
_ANSWER_TAG = re.compile(rf"{_OPENING}(final_)?({_ANSWER})\|?[>▷]", re.IGNORECASE)
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_NO_BLOCK = re.compile(
    r"</?(s|p|b|i|em|strong|br|pad|[be]os|unk)>|<\|?(im_end|eot_id|endoftext|end_of_turn|return)\|?>"
)


@dataclass(frozen=True)
class Naming:
    renames: dict[str, str] = field(default_factory=dict)  # each new name, under the old one's `label_key`
    extract: bool = False

    @classmethod
    def of(cls, rename: str | None, extract: bool = False) -> Self:
        return cls({label_key(old): new for old, new in parse_mapping(rename, "rename").items()}, extract)

    def renamed(self, name: str) -> str:
        keys = answer_keys(name) if self.renames and name else ()
        return next((self.renames[key] for key in keys if key in self.renames), name)

    def as_labels(self, answers: Sequence[str], labels: Iterable[str]) -> list[str]:
        """For each answer that is already `renamed`: the label that it names, or else the answer."""
        known = spellings(labels)
        found = {answer: _whole(answer, known) for answer in set(answers)}
        unread = [answer for answer, label in found.items() if answer and label is None]
        if self.extract and unread:
            mentions = _Mentions(known | {old: known.get(label_key(new), new) for old, new in self.renames.items()})
            found |= {answer: mentions.sole(answer) for answer in unread}
        return [found[answer] or answer for answer in answers]


def _whole(answer: str, known: dict[str, str]) -> str | None:
    return next((known[key] for key in answer_keys(answer) if key in known), None)


class _Mentions:
    """Finds classes by their names, as whole words and the longest first, so that `not spam` is not `spam`."""

    def __init__(self, classes: dict[str, str]) -> None:
        self.classes = classes
        self.names = sorted((name for name in classes if name.strip("_ -")), key=len, reverse=True)
        choices = "|".join(f"({self._pattern(name)})" for name in self.names) or "(?!)"
        self.search = re.compile(rf"(?<!{_LETTER})(?<!\d[.,])(?:{choices})(?!{_LETTER}|[.,]\d|%)", re.IGNORECASE)

    def _pattern(self, name: str) -> str:
        if len(name) == 1 and name.isalpha():  # The class A is not the article.
            return f"(?-i:{name.upper()})"
        return r"[\s_-]+".join(map(re.escape, re.split(r"(?<=\w)[ _-]+(?=\w)", name)))

    def sole(self, answer: str) -> str | None:
        """The one class that an answer names, outside any reasoning.

        A field of JSON outranks a class after a marker, and that outranks the prose around it.
        """
        answer, blocks = self._outside_blocks(unicodedata.normalize("NFKC", answer))
        inside = re.search(r"\{.*\}", answer, re.DOTALL)
        value = parsed(inside[0] if inside else answer)
        texts = list(_values(value)) if isinstance(value, list | dict) else [answer]
        marked = (set(self._after(marker, answer)) for marker in _MARKERS)
        for named in (self._wholes(texts), *marked, self._alone(answer)):
            if len(named) == 1:
                return named.pop()
        named = {label for text in texts for label in self._mentioned(text)} or self._wholes(blocks)
        return named.pop() if len(named) == 1 else None

    def _wholes(self, texts: list[str]) -> set[str | None]:
        return {_whole(text, self.classes) for text in texts} - {None}

    def _alone(self, answer: str) -> set[str | None]:
        """The classes that have a line to themselves, if the answer starts or ends with such a line."""
        lines = answer.strip().splitlines()
        return self._wholes(lines) if self._wholes(lines[:1] + lines[-1:]) else set()

    def _outside_blocks(self, answer: str) -> tuple[str, list[str]]:
        """The answer without its tagged blocks, and those that were closed. An answer's own tag becomes a marker."""
        answer = _NO_BLOCK.sub(" ", answer.rpartition(_FINAL_CHANNEL)[2])
        answer = _ANSWER_TAG.sub(lambda tag: "\n" if tag["closes"] else "\nanswer: ", answer)
        outside, blocks, opened, start = "", [], None, 0
        for tag in _TAG.finditer(answer):
            name, between = tag["name"].casefold(), answer[start : tag.start()]
            if (opened and not (tag["closes"] and name == opened)) or label_key(name) in self.classes:
                continue
            if tag["closes"]:  # A prompt may have opened the block.
                blocks.append(between)
            else:
                outside += between
            opened, start = None if tag["closes"] else name, tag.end()
        return outside if opened else outside + answer[start:], blocks

    def _after(self, marker: re.Pattern[str], text: str) -> Iterator[str | None]:
        """None for a list of classes."""
        for found in marker.finditer(text):
            if match := self.search.match(text, found.end()):
                link = _LINK.match(text, match.end())
                yield None if link and self.search.match(text, link.end()) else self._class(match)

    def _class(self, match: re.Match[str]) -> str:
        return self.classes[self.names[(match.lastindex or 1) - 1]]

    def _mentioned(self, text: str) -> Iterator[str | None]:
        """None for a class that is denied."""
        for match in self.search.finditer(text):
            denied = _NEGATION.search(text[max(0, match.start() - 30) : match.start()])
            yield None if denied else self._class(match)


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if isinstance(inner, str) or not _ABOUT_CERTAINTY.search(key)]
    if isinstance(value, list):
        for inner in value:
            yield from _values(inner)
    else:
        yield literal(value)
