"""Open a file of any supported format as a table of cells."""
