import pytest

from secondguess.evaluation.judges import SameWords


@pytest.mark.parametrize(
    ("rewrite", "reference", "same"),
    [
        ("Set it to -5.", "set it to −5", True),
        ("from 1990-1995", "from 1990 - 1995?", True),
        ("I don't know", "I don´t know", True),
        ("set it to -5", "set it to 5", False),
        ("add 1.5", "add 1 5", False),
        ("pay $5", "pay €5", False),
        ("up 5%", "up 5", False),
    ],
)
def test_exact_match_ignores_punctuation_but_not_what_changes_a_number(rewrite, reference, same):
    assert SameWords().correct([rewrite], [reference]).tolist() == [same]
