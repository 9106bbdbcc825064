"""The parts of extract.py."""


class Refusal(Exception):
    """A problem that the user can fix, reported without a traceback."""
