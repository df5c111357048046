"""How much of the test split each analysis uses: the `study` keys."""

from typing import Annotated

from pydantic import Field

from secondguess.store.component import Count, Settings


class Study(Settings):
    positive: str
    mask_seeds: Annotated[int, Field(ge=1, le=100)]
    corpus_texts: Count
    corpus_max_words: Count | None
    pairs: Count
    pair_max_words: Count
    sample_texts: Count
    sample_max_words: Count
