"""What the second opinions think of the predicted class."""

from secondguess.classifiers.outputs import Classified
from secondguess.confidence.features import Columns, Feature


class Agreement(Feature):
    kind = "features.agreement"

    def of_classes(self, outputs: Classified) -> Columns:
        columns = {"ensemble_margin": outputs.margin(outputs.ensemble)}
        for opinion, verdict in outputs.opinions.items():
            for name, scores in verdict.scores.items():
                columns[f"{opinion}_{name}"] = outputs.of_predicted(scores)
                columns[f"{opinion}_{name}_margin"] = outputs.margin(scores)
            columns |= {f"{opinion}_{name}": values for name, values in verdict.familiarity.items()}
        if outputs.consensus is not None:
            columns["consensus_margin"] = outputs.margin(outputs.consensus)
        return columns
