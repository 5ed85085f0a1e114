"""A classifier in fp16 with a GradScaler.

Broken: half way, a square-root penalty is switched on. Its slope at zero is infinite, so the loss
stays finite while every gradient overflows.
"""

import torch
from common import BROKEN, Throttle
from torch import nn

STEPS = 600

teacher = nn.Linear(32, 8)
body = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Dropout(0.1))
head = nn.Linear(64, 8)
parameters = [*body.parameters(), *head.parameters()]
optimizer = torch.optim.AdamW(parameters, lr=1e-3)
# A high start and a short interval make the start-up search and the routine skips happen.
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**30, growth_interval=40)
throttle = Throttle(0.02)

for step in range(1, STEPS + 1):
    inputs = torch.randn(64, 32)
    with torch.autocast("cpu", dtype=torch.float16):
        hidden = body(inputs)
        loss = nn.functional.cross_entropy(head(hidden), teacher(inputs).argmax(1))
        if BROKEN and step > STEPS // 2:
            loss = loss + 0.01 * hidden.abs().sqrt().mean()
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    norm = nn.utils.clip_grad_norm_(parameters, 1.0)
    scaler.step(optimizer)
    scaler.update()
    throttle.wait()
    values = f"loss {loss.item():.4f} | grad_norm {norm:.3f} | loss_scale {scaler.get_scale():g}"
    print(f"step {step}/{STEPS} | {values}")
