"""Stable-Baselines3 PPO on CartPole. Broken: half way, the learning rate rises 1,000-fold."""

from common import BROKEN, Throttle
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env


class Paced(BaseCallback):
    throttle = Throttle(0.5)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        self.throttle.wait()


def learning_rate(remaining: float) -> float:
    return 0.5 if BROKEN and remaining < 0.5 else 5e-4


environments = make_vec_env("CartPole-v1", n_envs=8, seed=0)
agent = PPO(
    "MlpPolicy",
    environments,
    learning_rate,
    n_steps=64,
    batch_size=128,
    n_epochs=6,
    seed=0,
    verbose=1,
    device="cpu",
)
agent.learn(512 * 120, callback=Paced())
