"""Generators on pretrained encoder-decoders."""
