# The defaults. Do not copy this file: give `--rules` one that holds only the keys you change.
# Every detector also takes `enabled` and `severity`. `for_steps` and the like count logged steps.
version: 1
detectors:
  overflow_streak:
    skips: 8                # skipped steps; each successful step cancels a quarter of one
    startup_skips: 16       # the same at start-up, if the initial loss scale is not known
    scale_fall: 4096        # or the loss scale is this many times below its peak
    min_scale: 0.02         # or it is below this
  kl_blowup:
    factor: 4               # KL is this many times what its trend so far predicts
    plateau_factor: 3       # or this many times a level at which it had plateaued
    floor: 0.1              # KL below this never alerts
    ceiling: 500            # KL to the reference model above this always alerts
    for_steps: 3
  reward_collapse:
    min_drop: 0.35          # fraction of the best reward that is lost (half that, if slowly)
    min_gain_lost: 0.7      # fraction of the improvement since the start that is lost
    min_noise_multiple: 3.75  # size of the drop, in step-to-step standard deviations
    false_alarm_rate: 1.0e-6  # probability per step that noise alone causes an alert
  throughput_drop:
    min_drop: 0.25          # fraction of the best speed that is lost
    note_drop: 0.04         # the same, for a note on a very steady run
    for_steps: 8
    min_seconds: 120        # the slowdown must also last this long, or 24 steps
    false_alarm_rate: 1.0e-6
  nonfinite:
    for_steps: 2            # of a NaN or infinite loss
    disguised_steps: 4      # of a zero or missing loss, or a NaN gradient norm
    startup_steps: 10       # of either, if there has been no valid value yet
  loss_divergence:
    min_rise: 0.25          # fraction above the best loss
    for_steps: 8
    false_alarm_rate: 1.0e-6
  crash:
    wait_seconds: 60        # without a step after a traceback
  stall:
    min_seconds: 600        # never alert on a shorter silence
    factor: 3               # or on less than this many times the longest gap between steps
  blind:
    min_seconds: 300
    min_lines: 20           # lines read without finding a step
    startup_factor: 6       # wait this many times as long for a known trainer's first step
  spike:
    factor: 10              # times the highest recent KL or gradient norm
    loss_factor: 1.5        # times the highest recent loss
  entropy_collapse:
    share: 0.1              # entropy is down to this fraction of its peak
  behind_siblings:
    factor: 3               # the gap is this many times the other runs' spread, and its own noise
    min_gap: 0.15           # and this fraction of the other runs' improvement
  length_collapse:
    share: 0.1              # mean response length is down to this fraction of its peak
    max_length: 20          # and to this length or less
    for_steps: 4
  length_cap:
    truncated: 0.9          # fraction of responses that are truncated
    min_rise: 0.65          # how far that fraction has risen from its lowest level
    for_steps: 6
  no_learning_signal:
    for_steps: 20           # in a row, with all rewards equal and at their minimum
  policy_collapse:
    share: 0.05             # entropy is down to this fraction of its peak
    for_steps: 5            # in a row, with no gradient or no spread in reward
  repeated_error:
    window: 12              # the error comes on over half of so many steps
    false_alarm_rate: 1.0e-7  # which its earlier rate explains with this probability at most
  entropy_explosion:
    factor: 3               # times the entropy at the start
    floor: 1.0              # entropy below this gets no note
  overfitting:
    min_change: 0.15        # fraction by which evaluation got worse, and training better
    for_evaluations: 3
  not_learning:
    min_change: 0.02        # the loss stays within this fraction of its first values
    for_steps: 250
