"""The trainers known by name. Where two could claim an entry, the earlier one has it."""

from monitor.parse.trainers import (
    amp,
    deepspeed,
    gym,
    huggingface,
    lightning,
    llm_rl,
    megatron,
    pretraining,
)

TRAINERS = (
    deepspeed.DEEPSPEED_CHAT,
    megatron.GPT_NEOX,
    megatron.MEGATRON,
    amp.FAIRSEQ,
    llm_rl.VERL,
    llm_rl.OPENRLHF,
    llm_rl.NEMO_RL,
    llm_rl.SLIME,
    huggingface.TRL,
    huggingface.TRANSFORMERS,
    pretraining.TORCHTITAN,
    pretraining.NANOGPT,
    pretraining.LLM_C,
    gym.STABLE_BASELINES3,
    gym.RSL_RL,
    lightning.LIGHTNING,
    deepspeed.DEEPSPEED,
    amp.APEX,
)
