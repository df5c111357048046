"""The papers' recurrent classifier, with its dropout passes and gradients."""
