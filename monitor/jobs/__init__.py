"""What the system knows of a job: the processes that write its files, and its state in Slurm."""
