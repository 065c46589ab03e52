"""The public commands, each a short function over the other packages."""
