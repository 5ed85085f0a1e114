# The defaults. Do not copy this file: give `--rules` one that holds only the keys you change.
# Every detector also takes `enabled` and `severity`. "Steps" are logged steps, except for skips.
version: 1
detectors:
  overflow_streak:
    skips: 8                # skipped steps that clean ones have not made up for
    startup_skips: 16       # the same during the start-up search, if the first scale is not known
    scale_fall: 4096        # the scale is this many times below its peak
    min_scale: 0.02         # or below this
  kl_blowup:
    factor: 4               # times the level that the run's own growth leads one to expect
    plateau_factor: 3       # the same, for KL that had levelled off
    floor: 0.1              # smaller values never count
    ceiling: 500            # KL to the reference above this always counts
    for_steps: 3
  reward_collapse:
    min_drop: 0.35          # share of the best reward that is lost
    min_gain_lost: 0.7      # share of the gain since the start that is lost
    min_noise_multiple: 3   # the fall, in step-to-step standard deviations
    false_alarm_rate: 1.0e-6  # chance per step that noise alone passes for a fall
  throughput_drop:
    min_drop: 0.25          # share of the best speed that is lost
    note_drop: 0.04         # the same, for a note on a very steady run
    for_steps: 8
    min_seconds: 120        # quick steps must be slow for this long, or for 24 steps
    false_alarm_rate: 1.0e-6
  nonfinite:
    for_steps: 2            # of a NaN or infinite loss
    disguised_steps: 4      # of a zero or missing loss, or a NaN gradient norm
    startup_steps: 10       # of either, when there has been no sound value yet
  loss_divergence:
    min_rise: 0.25          # share above the best loss
    for_steps: 8
    false_alarm_rate: 1.0e-6
  crash:
    wait_seconds: 60        # without a step after a traceback
  stall:
    min_seconds: 600        # the shortest silence that counts
    factor: 3               # times the longest wait for a step so far
  blind:
    min_seconds: 300
    min_lines: 20           # read, with no step among them
    startup_factor: 6       # times as long, once a known trainer has shown its banner
  spike:
    factor: 10              # times the highest recent KL or gradient norm
    loss_factor: 1.5        # times the highest recent loss
  entropy_collapse:
    share: 0.1              # of the highest entropy that is left
  behind_siblings:
    factor: 3               # times the spread of its siblings, and times its own noise
    min_gap: 0.15           # share of what its siblings have gained
  length_collapse:
    share: 0.1              # of the longest mean length that is left
    max_length: 20          # longer responses never count
    for_steps: 4
  length_cap:
    truncated: 0.9          # share of responses that are cut off
    min_rise: 0.5           # that share, less the lowest that it has been
    for_steps: 6
  no_learning_signal:
    for_steps: 20           # in a row, with equal rewards at their floor
  entropy_explosion:
    factor: 3               # times the entropy at the start
    floor: 1.0              # smaller values never count
  overfitting:
    min_change: 0.15        # share by which evaluation is worse, and training better
    for_evaluations: 3
  not_learning:
    min_change: 0.02        # share of the first loss
    for_steps: 250
