"""From inbox rows to traces, findings, issues and counters."""
