"""One HTML page about a lake, which needs no server and no network. Queries fill it, and page/ draws it."""
