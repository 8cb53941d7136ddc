"""Pure statistics over arrays: no lake, no clock and no chance. docs/check.md explains the rules."""
