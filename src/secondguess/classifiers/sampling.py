"""How dropout passes are drawn, and what is read from them."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from secondguess.errors import SecondguessError
from secondguess.store.component import Count, Settings

MAX_PREFIX_WORDS = 1000
QUANTITIES = ["relevance", "aleatoric", "epistemic", "total"]


class Sampling(Settings):
    """The `mc` keys."""

    passes: Annotated[int, Field(ge=0, le=10_000)] = 50
    pool: bool = False  # sample every member, `passes` times each, instead of the first
    decomposition: Literal["additive", "prefix"] = "additive"
    precision: Literal["float32", "bfloat16"] = "float32"
    max_texts: Count | None = None  # of the test split, for the `mc_dropout` metrics

    def but(self, **asked: Any) -> "Sampling":
        """With those values that are not None."""
        changes = {name: value for name, value in asked.items() if value is not None}
        try:
            return Sampling.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            raise SecondguessError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from error


def percent_of_maximum(classes: int) -> float:
    """The factor that puts a trace on the figures' scale, where 100 is the uniform distribution's 1 − 1/C."""
    return 100 / (1 - 1 / classes)
