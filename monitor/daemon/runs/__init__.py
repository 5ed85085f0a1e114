"""One watched run, from its files to the changes that are saved and sent."""
