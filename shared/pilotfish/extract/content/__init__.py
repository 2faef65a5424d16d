"""A page's main content, as text, Markdown or chunks."""
