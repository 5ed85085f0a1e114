version: 1
detectors:
  crash:
    wait_seconds: 60
  stall:
    min_seconds: 600
    factor: 3
  blind:
    min_seconds: 300
    min_lines: 20
    startup_factor: 6
