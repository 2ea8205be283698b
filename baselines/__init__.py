"""The field's systems: a plug-in of `harness`, registered by entry points."""
