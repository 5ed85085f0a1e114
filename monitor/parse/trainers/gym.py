"""Trainers for control tasks, which print a table or a block for each iteration."""

from monitor.parse.keys.roles import TIER, KeyRole
from monitor.parse.trainers.base import EventPattern, Trainer, fatal

STABLE_BASELINES3 = Trainer(
    "stable-baselines3",
    signature_keys=(
        "time total timesteps",
        "time fps",
        "rollout ep rew mean",
        "train entropy loss",
        "r, l, t",  # The columns of monitor.csv: an episode's reward, length and time.
    ),
    keys={"train entropy loss": KeyRole("entropy", 0, scale=-1.0), "r": KeyRole("reward", TIER)},
    event_patterns=(EventPattern(None, "early stopping at step # due to reaching max kl"),),
)

RSL_RL = Trainer(
    "rsl_rl",
    signature_keys=("learning iteration", "mean action noise std"),
    keys={
        "learning iteration": KeyRole("step", 2 * TIER),
        "mean reward": KeyRole("reward", TIER, smoothed=True),  # Of the last 100 episodes.
    },
    event_patterns=(EventPattern(fatal("nonfinite"), "environment contained nan"),),
)
