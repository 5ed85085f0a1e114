"""torchtitan, and nanoGPT with its kin."""

from monitor.parse.keys.roles import KeyRole
from monitor.parse.trainers.base import EventPattern, Trainer, fatal

TORCHTITAN = Trainer(
    "torchtitan",
    signature_keys=("step, loss, memory, tps", "step, loss, memory, wps"),
    event_patterns=(EventPattern(fatal("nonfinite"), "loss or gradient norm is not finite"),),
)

NANOGPT = Trainer(
    "nanogpt",
    signature_keys=("iter, loss, time ms", "step, loss, norm, dt ms"),
    keys={"time ms": KeyRole("step_time", 0, scale=1e-3)},
)

LLM_C = Trainer(
    "llm.c",
    signature_keys=("s, trl", "s, tel"),
    keys={"s": KeyRole("step", 0), "trl": KeyRole("loss", 0), "tel": KeyRole("eval_loss", 0)},
)
