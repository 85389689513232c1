"""One report for each kind of result: it takes the library's records, and gives their table, TSV rows and JSON."""
