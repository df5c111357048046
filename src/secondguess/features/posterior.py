"""What the ensemble's own output says."""

from secondguess.classifiers.outputs import Classified, Rewritten
from secondguess.confidence.features import Columns, Feature, pooled


class Posterior(Feature):
    kind = "features.posterior"

    def of_classes(self, outputs: Classified) -> Columns:
        return {"posterior": outputs.posterior}

    def of_rewrites(self, outputs: Rewritten) -> Columns:
        return (
            {"posterior": outputs.posterior}
            | pooled("max_prob", [rewrite.distributions.mean(0).max(1) for rewrite in outputs.rewrites])
            | pooled("p_gen", [rewrite.p_gen for rewrite in outputs.rewrites])
        )
