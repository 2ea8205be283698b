"""The format on disk: stages with their manifests, results, and readers of their files."""
