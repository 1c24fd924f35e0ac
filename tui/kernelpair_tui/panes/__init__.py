"""What each pane says: the library's results as rows and lines of text."""
