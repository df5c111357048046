"""Whether a finished run is the one that a config asks for."""

from collections.abc import Sequence
from typing import Any

from secondguess.experiment.overrides import key_of
from secondguess.store import plugins
from secondguess.store.migrate.parts import same_settings
from secondguess.store.places import with_aliases
from secondguess.store.runs import Run, result_settings


def was_made_by(run: Run, config: dict[str, Any], overrides: Sequence[str]) -> bool:
    """The code of the user's own parts counts as a part of the config."""
    saved = result_settings(with_aliases(run.config))
    asked = result_settings(with_aliases(config))
    if run.manifest.get("plugins") not in (None, plugins.sources(asked)):
        return False
    typed = {key_of(override) for override in overrides}
    return same_settings(saved, asked, run.manifest["format"], typed)
