"""What tables are declared with."""
