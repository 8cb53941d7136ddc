"""Measures a lab through Slurm's jobs, so that nodes need no worker and no route to the server."""
