"""Reads other tools' results into the lake. Each format has a file; `importing` ties them together."""
