"""`secondguess cache`"""

from argparse import Namespace

from secondguess.console import printable
from secondguess.store.cache import Cache


def main(arguments: Namespace) -> None:
    cache = Cache.default()
    before = cache.size()
    if arguments.clear:
        cache.clear()
    print(printable(f"{cache.root}: {before / 1e6:,.1f} MB{' cleared' if arguments.clear else ''}"))
