"""The lab file, and the servers, workers and deployments that run the flows."""
