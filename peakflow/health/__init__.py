"""`peakflow health`: whether a node is fit for the next job, within a time limit and with no history."""
