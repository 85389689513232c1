"""Showing results: it takes the library's records, and gives terminal lines, TSV, JSON, DOT, pictures and HTML.

Start at `report.Report`, and at `output.show`, which prints one. `reports/` has a report for each kind of result, and
`notebook/` their HTML views. `screen` and `table` lay out lines; `grid`, `pictures` and `axes` show arrays; `console`
writes to stderr. Text from a model is escaped here, and never read as markup.
"""
