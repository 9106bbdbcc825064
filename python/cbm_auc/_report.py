"""The report as a notebook shows it."""

import html
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Report:
    """The page that `engine report` writes. It shows inline as the last value of a cell."""

    html: str = field(repr=False)
    path: Path | None
    """Where it was written, if anywhere."""

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe title="Report" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 800px; border: 0"></iframe>'
        )
