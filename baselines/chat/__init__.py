"""Chat models: run locally, or behind an OpenAI-compatible endpoint."""
