"""Which files are one job. `rule` decides, from what `parts` and `curves` know."""
