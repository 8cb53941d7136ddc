"""Prefect tasks: library calls with logs and artifacts added."""
