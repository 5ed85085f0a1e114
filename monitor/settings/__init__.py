"""The config file, with its flags and variables."""
