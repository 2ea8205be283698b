"""`harness check`: proving that every family of models works on a device."""
