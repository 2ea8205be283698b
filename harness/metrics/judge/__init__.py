"""A language model that rates responses by the rubric that people use."""
