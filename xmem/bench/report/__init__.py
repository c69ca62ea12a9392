"""Reports on runs: a page, tables in four formats, and the plots that the notebooks share."""

from xmem.bench.report.files import write_report
from xmem.bench.report.run import read_summary
from xmem.bench.report.scores import read_scores
from xmem.bench.report.terminal import terminal_tables

__all__ = ["read_scores", "read_summary", "terminal_tables", "write_report"]
