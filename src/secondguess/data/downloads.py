"""Raw dataset files: found in the data folder, or downloaded into it once."""

import os
from pathlib import Path
from typing import NamedTuple

import pooch
from platformdirs import user_cache_path

from secondguess.console import note
from secondguess.errors import SecondguessError


class Remote(NamedTuple):
    name: str  # within the data folder
    url: str
    sha256: str


def data_folder() -> Path:
    return Path(os.environ.get("SECONDGUESS_DATA") or user_cache_path("secondguess") / "data").expanduser()


def fetch(remote: Remote) -> Path:
    """A download is verified. A file that is already there is taken as it is, and a run records its checksum."""
    path = data_folder() / remote.name
    if not path.is_file():
        note(f"Downloading {remote.url}")
        pooch.get_logger().setLevel("WARNING")
        try:
            pooch.retrieve(remote.url, f"sha256:{remote.sha256}", path.name, path.parent, progressbar=True)
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
            raise SecondguessError(
                f"Could not download {remote.name} ({cause}). Get {remote.url} and save it as {path}, "
                f"or point SECONDGUESS_DATA at a folder that holds {remote.name}."
            ) from error
    return path
