"""The papers' experiments, rerun: `reproduce` gives a report, and `write_page` turns it into one HTML page."""

from mdp_transfer.papers.effort import FULL, QUICK, Effort
from mdp_transfer.papers.page import to_html, write_page
from mdp_transfer.papers.report import Report
from mdp_transfer.papers.reproducing import reproduce

__all__ = ["FULL", "QUICK", "Effort", "Report", "reproduce", "to_html", "write_page"]
