"""Comparisons of stored results, and their forms: terminal tables, HTML, Markdown, CSV, LaTeX."""
