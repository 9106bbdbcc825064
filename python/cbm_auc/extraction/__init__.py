"""Makes feature files from images and texts. It needs the extra: `pip install 'cbm-auc[extract]'`."""

import sys
from collections.abc import Sequence


class Refusal(Exception):
    """A problem that the user can fix, reported without a traceback."""


def some_of(items: Sequence[object], most: int = 10) -> str:
    return ", ".join(map(str, items[:most])) + (", …" if len(items) > most else "")


def warn_of(problem: str, items: Sequence[object]) -> None:
    if items:
        print(f"warning: {problem}: {len(items)} ({some_of(items)})", file=sys.stderr)
