"""Terminal tables, charts and HTML. No computing."""
