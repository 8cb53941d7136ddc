"""Installs what pip alone cannot: the CUDA back end with no toolkit, and wheels for nodes with no network."""
