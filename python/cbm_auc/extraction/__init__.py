"""Makes feature files from images and texts. It needs the extra: `pip install 'cbm-auc[extract]'`."""


class Refusal(Exception):
    """A problem that the user can fix, reported without a traceback."""
