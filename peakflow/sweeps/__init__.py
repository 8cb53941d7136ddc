"""Sweeps: the built-in ones, the reader of sweep files, and their points on a device."""
