"""The `engine` command, which is also `python -m cbm_auc`."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would only take note of Ctrl-C, and act once the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["engine", *sys.argv[1:]], _native.__file__)


if __name__ == "__main__":
    sys.exit(main())
