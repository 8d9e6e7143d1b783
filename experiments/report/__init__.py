"""Results as tables in the terminal, and as one self-contained HTML page."""

from polyglue.experiments.report.page import write_page
from polyglue.experiments.report.terminal import print_tables

__all__ = ["print_tables", "write_page"]
