"""Asking a language model, behind an endpoint or on this machine."""
