"""Showing results: it takes the library's records, and gives terminal lines, TSV, JSON, DOT and pictures.

Start at `report.Report`, and at `output.show`, which prints one. `reports/` has one for each kind of result. Text from
a model is escaped here, and never read as markup.
"""
