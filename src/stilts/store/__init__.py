"""Sessions and small remembered values, in SQLite."""
