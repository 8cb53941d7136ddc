"""What every benchmark is written with: its declaration, its axes, and ways to check its output."""
