"""The usual tools, each used as its own docs suggest."""
