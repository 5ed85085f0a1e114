"""One step of many kinds of log, as templates for `tests.support.logs`. All numbers are made up."""

STAMP = "2026-03-04 $clock"
BAR = "$percent%|███▋      | $step/$total [00:12<00:21,  ${rate}it/s"
RULE = "-" * 40

#: By the name that the reader should give the format.
NAMED = {
    "deepspeed": f"[{STAMP},120] [INFO] [logging.py:96:log_dist] [Rank 0] step=$step, skipped=0, "
    f"lr=[2e-05], mom=[(0.9, 0.95)]\n[{STAMP},123] [INFO] [timer.py:199:stop] epoch=0/micro_step="
    "$samples/global_step=$step, RunningAvgSamplesPerSec=$x, CurrSamplesPerSec=$rate, "
    "MemAllocated=6.1GB, MaxMemAllocated=19.4GB",
    "deepspeed/pipeline": "steps: $step loss: $loss iter time (s): $secs samples/sec: $rate",
    "deepspeed-chat/old": "epoch: 0|step: $step|ppo_ep: 1|act_loss: $loss|cri_loss: $y|"
    f"unsuper_loss: 0.0\naverage reward score: $reward\n{RULE}",
    "deepspeed-chat/new": "Epoch: 0 | Step: $step | PPO Epoch: 1 | Actor Loss: $loss | Critic Loss:"
    " $y | Unsupervised Loss: 0.0\nEnd-to-End => Latency: ${secs}s, TFLOPs: $x, Samples/sec: $rate,"
    " Time/seq ${y}s, Batch Size: 32, Total Seq. Length: 512\nGeneration => Latency: ${y}s, "
    "Per-token Latency $x ms, TFLOPs: $x\nTraining   => Latency: ${y}s, TFLOPs: $x\n"
    f"Average reward score: $reward | EMA reward score: $y\n{RULE}",
    "megatron": f" [{STAMP}] iteration $step/   50000 | consumed samples: $samples | elapsed time "
    "per iteration (ms): $ms | throughput per GPU (TFLOP/s/GPU): $rate | learning rate: 1.5E-04 | "
    "global batch size:   256 | lm loss: $loss | loss scale: $scale | grad norm: $norm | number of "
    "skipped iterations:   0 | number of nan iterations:   0 |",
    "gpt-neox": " samples/sec: $rate | iteration $step/  320000 | elapsed time per iteration (ms): "
    "$ms | learning rate: 6.0E-05 | approx flops per GPU: ${x}TFLOPS | lm_loss: $loss | loss scale:"
    " $scale | number of skipped iterations:   0 | number of nan iterations:   0 |",
    "fairseq": f"{STAMP} | INFO | train_inner | epoch 00$epoch:    $batch / 20 loss=$loss, ppl=$x, "
    "wps=$rate, ups=$y, num_updates=$step, gnorm=$norm, loss_scale=$scale, train_wall=31, "
    "wall=$elapsed",
    "fairseq/json": f'[{STAMP},001][train_inner][INFO] - {{"epoch": $epoch, "update": $part, '
    '"loss": "$loss", "wps": "$rate", "num_updates": "$step", "gnorm": "$norm"}',
    "transformers/4": "{'loss': $loss, 'grad_norm': $norm, 'learning_rate': 4e-05, 'epoch': $part}",
    "transformers/5": "{'loss': '$loss', 'grad_norm': '$norm', 'learning_rate': '4.2e-05', "
    "'epoch': '$part'}",
    "transformers/bar": f"\r{BAR}]\r \r{{'loss': $loss, 'grad_norm': $norm, 'epoch': $part}}",
    "trl/grpo": "{'loss': $loss, 'grad_norm': $norm, 'learning_rate': 1e-06, 'completions/"
    "mean_length': $length, 'rewards/format/mean': $y, 'reward': $reward, 'reward_std': $y, 'kl': "
    "$kl, 'entropy': $entropy, 'step_time': $secs, 'epoch': $part}",
    "trl/ppo": "{'eps': 3, 'objective/kl': $kl, 'objective/entropy': $x, 'objective/"
    "non_score_reward': $y, 'objective/rlhf_reward': $y, 'objective/scores': $reward, 'policy/"
    "approxkl_avg': $akl, 'loss/policy_avg': $loss, 'loss/value_avg': $y, 'policy/entropy_avg': "
    "$entropy, 'episode': $samples, 'epoch': $part}",
    "trl/dpo": "{'loss': $loss, 'grad_norm': $norm, 'rewards/chosen': $x, 'rewards/rejected': $y, "
    "'rewards/accuracies': $y, 'rewards/margins': $x, 'logps/chosen': -$x, 'epoch': $part}",
    "verl": "\x1b[36m(TaskRunner pid=5120)\x1b[0m step:$step - actor/entropy:$entropy - actor/"
    "kl_loss:np.float64($kl) - actor/kl_coef:0.001 - actor/pg_loss:np.float64($loss) - actor/ppo_kl"
    ":np.float64($akl) - actor/grad_norm:$norm - critic/score/mean:$reward - critic/score/max:1.0 -"
    " val-core/gsm8k/reward/mean@1:$y - response_length/mean:$length - timing_s/gen:$y - "
    "timing_s/step:$secs - perf/throughput:$rate",
    "openrlhf": "INFO 03-04 $clock ppo_trainer.py:547] ✨ Global step $step: {'policy_loss': $loss,"
    " 'actor_lr': 1e-06, 'reward': $reward, 'return': $y, 'kl': $kl, 'ppo_kl': $akl, 'vllm_kl': $y,"
    " 'actor_grad_norm': $norm, 'response_length': $length, 'timing/step_total': $secs}\n"
    "\rTrain epoch [1/1]: 100%|██| 8/8 [00:09<00:00, 1s/it, act_loss=$y, reward=$x, act_lr=1e-6]",
    "nemo-rl": "========================= Step $step/500 =========================\n▶ Generating "
    "responses for batch of size 512...\n📊 Training Results:\n  • Loss: $loss\n  • Generation KL "
    "Error: $y\n  • Avg Reward: $reward\n  • Mean Generation Length: $length\n\n⏱️  Timing:\n"
    "  • Total step time: ${secs}s\n  • generation: ${y}s (60.7%)\n    - E2E (Tokens/sec): $rate",
    "slime": f"[{STAMP}] data.py:130 - rollout $step: {{'rollout/raw_reward': $reward, "
    f"'rollout/rewards': $y, 'rollout/response_lengths': $length}}\n[{STAMP}] model.py:918 - step "
    "$step: {'train/loss': $loss, 'train/pg_loss': $y, 'train/entropy_loss': $entropy, "
    "'train/ppo_kl': $akl, 'train/kl_loss': $kl, 'train/grad_norm': $norm}\n"
    f"[{STAMP}] utils.py:44 - perf $step: {{'perf/step_time': $secs, "
    "'perf/actor_train_tok_per_s': $rate}",
    "torchtitan": f"[rank0]:[titan] {STAMP},123 - root - INFO - \x1b[31mstep: $step  \x1b[32mloss: "
    " $loss  \x1b[38;2;180;60;0mgrad_norm:  $norm  \x1b[36mmemory: 41.20GiB(52.05%)  \x1b[34mtps: "
    "$rate  \x1b[36mtflops: $x  \x1b[35mmfu: N/A\x1b[39m",
    "nanogpt": "iter $step: loss $loss, time ${ms}ms, mfu $x%",
    "nanogpt/gpt2": "step $step | loss: $loss | lr 6.0e-04 | norm: $norm | dt: ${ms}ms | "
    "tok/sec: $rate",
    "llm.c": "s:$step trl:$loss lr:0.0006 norm:$norm",
    "stable-baselines3": f"{RULE}\n| rollout/           |          |\n|    ep_len_mean     | $x |\n"
    "|    ep_rew_mean     | $reward |\n| time/              |          |\n|    fps             | 99"
    " |\n|    time_elapsed    | $elapsed |\n|    total_timesteps | $step |\n| train/             |"
    "          |\n|    approx_kl       | $akl |\n|    entropy_loss    | -$entropy |\n"
    f"|    loss            | $loss |\n|    value_loss      | $y |\n{RULE}",
    "rsl_rl": f"{'#' * 60}\n          \x1b[1m Learning iteration $step/1500 \x1b[0m\n\n"
    "        Total steps: $samples\n   Steps per second: $rate\n    Collection time: ${y}s\n"
    "    Mean value loss: $y\nMean surrogate loss: $loss\n        Mean reward: $reward\n"
    f"Mean episode length: $x\nMean action noise std: $y\n{RULE}\n     Iteration time: ${{secs}}s\n"
    "                ETA: 00:12:03",
}

#: The ways of home-made loops, and of trainers that have no entry of their own.
GENERIC = {
    "colons": "step: $step, loss: $loss, reward: $reward",
    "equals": "step=$step loss=$loss grad_norm=$norm lr=0.0003",
    "spaces": "step $step loss $loss kl $kl",
    "spaced-equals": "INFO:trainer:loss = $loss, step = $step ($secs sec)",
    "bracketed-step": "[Step $step] Loss: $loss | Reward: $reward",
    "step-in-parentheses": f"[{STAMP}] (step=000$step) Train Loss: $loss, Steps/Sec: $rate",
    "epoch-and-batch": "Epoch [$epoch/3], Step [$batch/20], Loss: $loss",
    "epoch-and-samples": "Train Epoch: $epoch [$batch/20 ($percent%)]\tLoss: $loss",
    "two-brackets": "Epoch: [$epoch][$batch/20]\tTime $secs ($y)\tData $y ($y)\tLoss $loss ($x)",
    "two-fractions": f"[{STAMP} net] (main.py 311): INFO Train: [$epoch/3][$batch/20]\teta 0:00:32 "
    "lr 0.0001\ttime $secs ($y)\tloss $loss ($x)\tgrad_norm $norm ($y)\tmem 150MB",
    "medians": "[$clock.123456] Epoch: [$epoch]  [ $batch/20]  eta: 0:20:00  lr: 0.000001  "
    "loss: $loss ($x)  time: $secs  data: $y  max mem: 9000",
    "pair": "[$epoch, $batch] loss: $loss",
    "only-epochs": "Epoch $step/$total - train_loss: $loss - val_loss: $x - val_acc: $y",
    "train-then-valid": "epoch: $step, lr: 1.0e-03 - train loss: $loss - valid loss: $x",
    "loss-then-phase": "Epoch 1 | iter $step step $step | loss train: $loss, val: $x | "
    "iter time: $ms ms (step)",
    "total-among-parts": "[03/04 $clock d2.utils.events]:  eta: 1:02:03  iter: $step  total_loss: "
    "$loss  loss_cls: $y  loss_box_reg: $y  time: $secs  data_time: $y  lr: 0.0002  max_mem: 3000M",
    "phase-in-parentheses": "03/04 $clock - mmengine - INFO - Epoch(train) [$epoch][ $batch/20]  "
    "lr: 1.9e-03  eta: 5:00:00  time: $secs  data_time: $y  grad_norm: $norm  loss: $loss",
    "iter-in-parentheses": "03/04 $clock - mmengine - INFO - Iter(train) [ $step/80000]  lr: 1e-03 "
    " eta: 5:00:00  time: $secs  data_time: $y  loss: $loss  decode.loss_ce: $y",
    "batches-after": "| epoch   $epoch |   $batch/ 20 batches | lr 20.00 | ms/batch $ms | "
    "loss  $loss | ppl  $x",
    "units-alone": "step $step/19560 | loss $loss (+0.31z)| norm $norm (-0.20z)| lr 8.57e-07 | "
    "$ms ms | $x% bf16 MFU | $rate tok/s",
    "glued": "step:$step/5100 train_loss:$loss train_time:${elapsed}000ms step_avg:${x}ms",
    "padded-step": "step 000$step/21400 (0.06%) | loss: $loss | grad norm: $norm | lrm: 1.00 | "
    "dt: ${ms}ms | tok/sec: $rate | mfu: $x | total time: ${y}m",
    "block-under-heading": "[step=$step/1000,epoch=0]\n    optim/total_grad_norm=$norm\n    train/"
    "CrossEntropyLoss=$loss\n    train/Perplexity=$x\n    throughput/device/tokens_per_sec=$rate",
    "block-of-train-keys": "[batch=$step/1000]:\n\t Train time/epoch: 0\n\t Train time/batch: $step"
    "\n\t Train time/sample: $samples\n\t Train loss/train/total: $loss\n\t Train throughput/"
    "samples_per_sec: $rate\n\t Train time/train: $elapsed",
    "block-with-arrows": "   --> STEP: $batch/20 -- GLOBAL_STEP: $step\n     | > loss: $loss  ($x)"
    "\n     | > grad_norm: $norm  ($y)\n     | > step_time: $secs  ($y)\n",
    "indented-groups": "Step $step\nactor:\n  grad_norm: $norm\n  kl_loss: $kl\n  pg_loss: $loss"
    "\ncritic:\n  score:\n    max: 1.0\n    mean: $reward\n    min: 0\nperf:\n  throughput: $rate",
    "range-of-batches": f"[node] {STAMP},001 (trainer:732) INFO: ${{epoch}}epoch:train:1-${{batch}}"
    "batch: forward_time=$y, loss_ctc=$x, loss=$loss, grad_norm=$norm",
    "evaluation-block": "Step $step\nValidation results:\n  loss: $x\nTraining:\n  loss: $loss",
    "costs": "[2026/03/04 $clock] ocr INFO: epoch: [$epoch/3], global_step: $step, lr: 0.001, loss:"
    " $loss, avg_reader_cost: $y s, avg_batch_cost: $secs s, ips: $rate samples/s, eta: 1:00:00",
    "semicolons": f"[{STAMP},001 INFO] Step $step/100000; acc: $x; ppl: $x; xent: $loss; "
    "lr: 0.0001; $elapsed sec;",
    "abbreviations": f"[{STAMP}] Ep. $epoch : Up. $step : Sen. 100,000 : Cost $loss : "
    "Time ${secs}s : $rate words/s",
    "batch-loss": "Epoch   $epoch, Step:   $step, Batch Loss:   $loss, Batch Acc: $y, "
    "Tokens per Sec:   $rate, Lr: 0.0003",
    "per-device": "completed step: $step, seconds: $secs, TFLOP/s/device: $x, Tokens/s/device: "
    "$rate, total_weights: 1000, loss: $loss",
    "reduced": "Training epoch 0, iteration $step/99 | lr: 1e-05 | global_batch_size: 8 | "
    "global_step: $step | reduced_train_loss: $loss | train_step_timing in s: $secs",
    "sizes": "iteration: $step / 1000 | consumed_tokens: 1.2M | elapsed_time_per_iteration_ms: "
    "$ms | tokens_per_sec: $rate | lm_loss: $loss | grad_norm: $norm",
    "dotted": "$clock SUCCESS Step $step | Time: ${secs}s | Loss: $loss | Entropy: $entropy | "
    "Mismatch KL: $y | Grad. Norm: $norm | Throughput: $rate tokens/s",
    "sentences": "[INFO] Ball. Step: $step. Time Elapsed: $elapsed.5 s. Mean Reward: $reward. "
    "Std of Reward: $y. Training.",
    "capitals": "Iter $step: Train loss $loss, Learning Rate 1.0e-05, It/sec $y, Tokens/sec $rate, "
    "Trained Tokens $samples, Peak mem $x GB",
    "glog": "I0304 $clock.123456  4242 solver.cpp:218] Iteration $step ($rate iter/s, ${y}s/100 "
    "iters), loss = $loss",
    "short-keys": f"INFO {STAMP} train.py:232 step:$step smpl:2K ep:3 epch:$part loss:$loss "
    "grdn:$norm lr:1.0e-05 updt_s:$secs data_s:$y",
    "episodes": "Episode $step\tAverage Score: $reward",
    "episodes-and-length": "Episode: $step, total numsteps: $samples, episode steps: 200, "
    "reward: $reward",
    "episode-number": "Total T: $samples Episode Num: $step Episode T: 200 Reward: $reward",
    "episode-of": "Episode $step/500 | Reward: $reward | Avg(100): $y | Epsilon: $y | Loss: $loss",
    "mean-and-median": "Updates $step, num timesteps $samples, FPS 500\n Last 10 training episodes:"
    " mean/median reward $reward/$y, min/max reward -$x/$x",
    "plus-minus": "iter $step reward $reward ± $y kl $kl",
    "two-columns": f"{RULE}\nIteration                $step\nAverageReturn            $reward\n"
    f"MaxReturn                $x\nEntropy                  $entropy\n{RULE}",
    "bars-table": f"{RULE}\n| grad_norm | $norm |\n| loss      | $loss |\n| loss_q0   | $y |\n"
    f"| step      | $step |\n{RULE}",
    "keras": "Epoch $step/$total\n1/1 [==============================] - 3s ${ms}ms/step - "
    "loss: $loss - accuracy: $y - val_loss: $x - val_accuracy: $y",
    "keras-3": "Epoch $step/$total\n\x1b[1m1/1\x1b[0m \x1b[32m━━━━━━━━━━━━━━━━━━━━\x1b[0m "
    "\x1b[1m3s\x1b[0m ${ms}ms/step - accuracy: $y - loss: $loss - val_loss: $x",
    "phases-on-lines": "Epoch $step/$total\n----------\ntrain Loss: $loss Acc: $y\n"
    "val Loss: $x Acc: $y\n",
    "bar-postfix": f"\rsteps: {BAR}, avr_loss=$loss]",
    "bar-title": f"\r1|$step|Loss: $loss: {BAR}]",
    "dict": "{'step': $step, 'loss': tensor($loss, device='cuda:0', grad_fn=<MeanBackward0>), "
    "'reward': np.float32($reward), 'kl': array([$kl], dtype=float32)}",
    "pretty-dict": "Step $step:\n{'policy/policy_loss': $loss,\n 'reward/avg_raw_reward': $reward,"
    "\n 'timing/step': $secs}",
    "json-lines": '{"step": $step, "train": {"loss": $loss, "grad_norm": $norm}, '
    '"eval": {"loss": $x}, "note": "loss: 99"}',
    "json-epochs": '{"train_lr": 0.001, "train_loss": $loss, "test_loss": $x, "epoch": $step}',
    "json-logger": '{"level": "info", "message": "step $step loss=$loss"}',
    "chinese": "步数: $step, 损失: $loss, 奖励：$reward",  # noqa: RUF001
    "stacked-prefixes": f" 0: [default0]:(Worker pid=77, ip=10.0.0.7) {STAMP} INFO step $step "
    "loss $loss",
}

#: A header, and the rows under it.
TABLES = {
    "csv": ("step,loss,val_loss,reward\n", "$step,$loss,$x,$reward"),
    "tsv": ("Epoch\tAverageEpRet\tStdEpRet\tLossPi\n", "$step\t$reward\t$y\t$loss"),
    "quoted": ('"step","note","loss"\n', '"$step","a, b","$loss"'),
    "padded": ("   epoch,   train/box_loss,   val/box_loss\n", "   $step,   $loss,   $x"),
    "notebook": ("Step\tTraining Loss\treward\treward_std\n", "$step\t$loss\t$reward\t$y"),
    "markdown": ("| step | loss | kl |\n|---|---|---|\n", "| $step | $loss | $kl |"),
    "aligned": ("epoch     train_loss  valid_loss  time\n", "$step         $loss      $x    00:07"),
    "episode-monitor": (
        '#{"t_start": 1.7e9, "env_id": "Pole-v1"}\nr,l,t\n',
        "$reward,200,$elapsed",
    ),
}
