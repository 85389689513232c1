"""Results to a terminal, TSV, JSON, DOT and pictures. Text from a model is escaped here, and never read as markup."""
