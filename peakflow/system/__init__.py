"""Files, folders, processes and signals of this machine. Nothing here knows about benchmarks or lakes."""
