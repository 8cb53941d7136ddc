"""Labels, number formats and tables for people."""
