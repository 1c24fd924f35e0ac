"""The main screen, and the pages and dialogs that open over it."""
