"""How operations run: blocking or async, on threads, in the background, and after failures."""
