"""Every figure, drawn once for the page, the report and export."""
