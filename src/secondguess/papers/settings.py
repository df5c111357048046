"""How much of the test split each analysis uses: the `study` keys."""

from secondguess.store.component import Count, Settings


class Study(Settings):
    positive: str
    mask_seeds: Count
    corpus_texts: Count
    corpus_max_words: Count | None
    pairs: Count
    pair_max_words: Count
    sample_texts: Count
    sample_max_words: Count
