"""A finished run's config, which may be of an earlier release, or from someone else."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.experiment.overrides import PATH_KEYS
from secondguess.store.migrate import configs
from secondguess.store.plugins import is_ours
from secondguess.store.runs import Run, result_settings


def was_made_by(run: Run, config: dict[str, Any], overrides: Sequence[str]) -> bool:
    return configs.same_settings(
        result_settings(run.config), result_settings(config), run.manifest["format"], overrides
    )


def to_repeat(config: dict[str, Any], directory: Path, plugins: Sequence[str]) -> dict[str, Any]:
    """With its relative paths resolved against the `directory` of the first run. It may import only `plugins`."""

    def edit(key: str, value: str) -> str:
        module = value.rpartition(".")[0]
        if key.endswith("_target_") and not (is_ours(module) or any(f"{module}.".startswith(f"{p}.") for p in plugins)):
            raise SecondguessError(
                f"This run needs the module '{module}', which is not ours. If you trust it, add --plugin {module}."
            )
        movable = PATH_KEYS.fullmatch(key) and value != "word2vec" and directory.absolute() != Path.cwd()
        return str(directory / value) if movable and (directory / value).exists() else value

    return _edited(config, edit)


def _edited(node: Any, edit: Callable[[str, str], str], key: str = "") -> Any:
    """`edit` gets each string, with its dotted key."""
    if isinstance(node, dict):
        return {name: _edited(value, edit, f"{key}.{name}".lstrip(".")) for name, value in node.items()}
    return edit(key, str(node)) if isinstance(node, str) or key.endswith("_target_") else node
