"""A CUDA device that is really the CPU, so that the code's CUDA branches run on any machine."""
