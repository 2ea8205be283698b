"""Running independent stages at once: on the GPUs of this machine, or as Slurm jobs."""
