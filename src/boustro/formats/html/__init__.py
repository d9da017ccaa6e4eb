"""HTML pages and templates. Markdown shares the handling of tags and template code."""
