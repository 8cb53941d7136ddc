"""What a card reports about itself while it works, with one module for each vendor."""
