"""What the formats made of rows share: SQLite, CSV, and the way from rows to a Recording."""
