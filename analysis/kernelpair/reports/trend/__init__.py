"""A Trend as text, Markdown, HTML, JSON or CSV."""
