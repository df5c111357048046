"""`secondguess cache`"""

from argparse import Namespace

from secondguess.console import printable
from secondguess.store.cache import Cache


def main(arguments: Namespace) -> None:
    cache = Cache.default()
    summary = f"{cache.root}: {cache.size() / 1e6:,.1f} MB"
    if arguments.clear:
        cache.clear()
        summary += " cleared"
    print(printable(summary))
