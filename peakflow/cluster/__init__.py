"""The lab: its file, what it asks of a Prefect server, and what a fleet run comes to. Nothing here imports Prefect."""
