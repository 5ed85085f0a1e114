"""Stable-Baselines3 PPO on its default settings, but for `verbose`, without which it is silent."""

import common  # noqa: F401
from stable_baselines3 import PPO

PPO("MlpPolicy", "CartPole-v1", verbose=1, seed=0).learn(10_000)
