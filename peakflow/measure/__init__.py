"""Measuring: the one timing loop, the child that runs it, and a run as a whole."""
