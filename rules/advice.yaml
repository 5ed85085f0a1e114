# Things to try, by kind of incident. An alert shows the first three tips that apply, and tips in
# your own rules file come first. `trainers` limits a tip to those trainers. `when` and `unless`
# limit it by these tags, or by the name of a crash's entry in causes.yaml, whose own tips follow:
#   rl, fp16          the run is reinforcement learning; it uses a loss scaler
#   startup           the problem has been there since the start of the run
#   kl, approx_kl, rollout_mismatch   the signal that the incident is about
#   component         it is about one reward function
#   trial             it is about one trial of several, and the job goes on
#   negative          the KL estimate is negative
#   gamed             reward rose while responses shrank
#   solved            rewards are all equal, and above their minimum
#   doubt, chatter    a stall where the job may have finished; one where the log still grows
#   unreadable        the log cannot be read
#   unrecognised      no training step was found in it
# A tip says what to change in words, and then names the flag, since trainers rename their flags.
version: 1
advice:
  overflow_streak:
    - when: [startup]
      text: Every step so far has overflowed. Check the data and the initial weights for NaN, and run a few steps in fp32.
    - unless: [startup, trial]
      text: Resume from a checkpoint before the onset, with a learning rate at least 10% lower.
    - trainers: [deepspeed, deepspeed-chat, gpt-neox]
      when: [fp16]
      text: If the GPUs support it, enable `bf16` in place of `fp16` in the DeepSpeed config.
    - trainers: [transformers, trl]
      text: If this run uses `fp16=True` and the GPUs support it, use `bf16=True`.
    - trainers: [megatron]
      when: [fp16]
      text: If the GPUs support it, replace `--fp16` with `--bf16`.
    - trainers: [fairseq]
      text: Only if the loss looks healthy, lower the minimum loss scale (`--min-loss-scale`) or tolerate some overflows (`--fp16-scale-tolerance`).
    - text: Use a larger batch or more gradient accumulation, so that gradients vary less.
    - text: Check that gradient clipping is on.

  kl_blowup:
    - when: [rollout_mismatch]
      text: Check that the sampler gets the new weights after each update, and samples with the settings that the trainer assumes.
    - when: [rollout_mismatch]
      unless: [trial]
      text: Resume from before the onset with importance-sampling correction, and with the same precision in sampler and trainer.
    - when: [negative]
      text: Check the generation settings first. Anything but plain sampling, such as a minimum length or top-k, drives the estimate negative.
    - trainers: [stable-baselines3]
      text: Set a KL limit that stops an update early (`target_kl`), and lower the learning rate or the number of epochs per update (`n_epochs`).
    - trainers: [trl]
      when: [kl]
      text: Raise the KL penalty (`beta` in GRPO and RLOO).
    - trainers: [verl]
      when: [kl]
      text: Turn on the KL loss and raise its weight (`actor_rollout_ref.actor.use_kl_loss=True`, `actor_rollout_ref.actor.kl_loss_coef`).
    - trainers: [openrlhf]
      when: [kl]
      text: Raise the KL penalty (`--algo.kl.init_coef`). If KL comes in spikes, try the k2 estimator (`--algo.kl.estimator k2`).
    - when: [kl]
      text: Read some recent samples. Reward hacking can look fine on the reward curve.
    - unless: [trial]
      text: Resume from before the onset with a lower learning rate.
    - text: Make fewer updates on each batch of rollouts.

  reward_collapse:
    - when: [component]
      text: Run this reward function on a few recent responses, and check the services that it calls. One that catches its own errors scores 0 or None.
    - when: [component]
      text: If it works, read those responses. They may be cut off, or no longer in the format that it expects.
    - when: [component]
      unless: [trial]
      text: Resume from before the onset once it is fixed. Since then, the policy has been trained on the other rewards alone.
    - text: Go back to the best checkpoint before the onset, not the latest, and lower the learning rate.
    - trainers: [verl]
      text: Log how far rollout and trainer disagree (`training/rollout_probs_diff_mean`). Above 0.01, turn on importance-sampling correction.
    - trainers: [trl]
      text: See whether completions hit the length cap. If so, raise it (`max_completion_length`) or leave them out of the loss (`mask_truncated_completions`).
    - trainers: [deepspeed-chat]
      text: If answers are one repeated token, run without the hybrid engine (`--enable_hybrid_engine`).
    - trainers: [stable-baselines3]
      text: Set a KL limit (`target_kl`), and keep the best model (`EvalCallback`).
    - text: Look at recent episodes or samples, and check that the reward function and its services still work.
    - text: Compare KL, entropy and gradient norm just before the onset, to find the update that did it.

  throughput_drop:
    - trainers: [verl]
      text: Compare the `timing_s/*` timers before and after the onset, to see which phase grew.
    - trainers: [deepspeed, deepspeed-chat, torchtitan]
      text: Search the log for allocator cache flushes or allocation retries. If there are any, use less GPU memory.
    - when: [rl]
      text: Check whether responses or episodes have grown longer.
    - text: Look for one slow or throttled GPU with `nvidia-smi`, and for other jobs on its node. Exclude that node.
    - text: Check the data loader and the file system, and whether host memory is growing. Restarting from a checkpoint often fixes a gradual slowdown.

  nonfinite:
    - when: [trial]
      text: The other trials go on. If more fail like this, narrow the range of the learning rate, or prune a trial whose loss diverges.
    - when: [startup]
      unless: [rl]
      text: The loss has been invalid since the first step. Check that truncation or a wrong response marker has not masked every label.
    - when: [startup]
      trainers: [verl]
      text: Check that the micro-batch is no larger than each GPU's share of the mini-batch.
    - when: [startup]
      unless: [trial]
      text: Stop the job, and run a few steps in fp32 to tell a data fault from a precision fault.
    - unless: [startup, trial]
      text: Stop the job, as it is no longer learning. Resume from before the onset with a lower learning rate.
    - when: [fp16]
      text: If the GPUs support it, train in bf16.
    - trainers: [transformers, trl]
      text: Turn off the NaN filter (`logging_nan_inf_filter=False`), so that the log shows the true loss.
    - trainers: [stable-baselines3]
      text: Wrap the environment in `VecCheckNan` to find the first NaN.
    - unless: [trial]
      text: If it recurs on the same step, inspect that batch. If not, suspect a GPU; `TORCH_NCCL_NAN_CHECK=1` names the rank.

  loss_divergence:
    - when: [trial]
      text: The other trials go on. If more fail like this, narrow the range of the learning rate, or prune a trial whose loss diverges.
    - text: If the loss is not back within a few dozen steps, resume from before the onset with a lower learning rate.
    - trainers: [megatron]
      text: Skip the batches around the onset (`--iterations-to-skip`).
    - text: Check whether the data or the learning-rate schedule changed at the onset.
    - text: Look for gradient-norm spikes before the onset, and lower the clipping threshold if there are any.

  crash:
    - when: [gpu_memory]
      trainers: [transformers, trl]
      text: Use a smaller batch (`per_device_train_batch_size`) with more accumulation (`gradient_accumulation_steps`), or recompute activations (`gradient_checkpointing`).
    - when: [gpu_memory]
      trainers: [verl]
      text: Lower the micro-batch size for each GPU, or the rollout's share of memory (`actor_rollout_ref.rollout.gpu_memory_utilization`).
    - when: [gpu_memory]
      trainers: [deepspeed, deepspeed-chat]
      text: Use a higher ZeRO stage, or offload the optimizer.

  stall:
    - when: [doubt]
      text: Check whether the job is still running. To detect its exit next time, run runvitals on the same machine, or start the job with `runvitals run`.
    - when: [ended]
      text: Check its last lines and its checkpoints. To learn the exit status next time, start the job with `runvitals run`.
    - when: [stopped]
      text: Check whether it is queued to run again. If not, resume it from the last checkpoint.
    - when: [lingers]
      text: Check that the final model was saved, and whether the job still holds its GPUs.
    - when: [startup]
      text: If the job has several ranks, check that all have started and can reach the rendezvous address.
    # With `stacks`, the fact is the state of the process that holds up the others.
    - when: [sleeping]
      text: The first process above sleeps. Check what that line waits for, such as a lock, a queue, or a request with no timeout.
    - when: [computing]
      text: The first process above is computing, or spins while it waits for a GPU. Run `runvitals stacks RUN` twice, to see whether it moves.
    - when: [stuck in I/O]
      text: The first process above is stuck in the kernel. Check the file system that it uses, and `dmesg`, on its host.
    - when: [paused]
      text: The first process above is paused, by Ctrl-Z, SIGSTOP or a debugger. `kill -CONT PID` lets it go on.
    - when: [all waiting]
      text: Every process that was seen waits for another. Check for a rank that is missing or in another collective, and then the network.
    - unless: [ended, stopped, stacks]
      text: Run `py-spy dump` on every rank, and look for the one whose stack differs.
    - when: [chatter]
      text: Read the end of the log. It may be a long evaluation, or step lines in a new format.
    - unless: [ended, stopped, lingers, stacks]
      text: Check that the job still exists, and that its output is not buffered (`PYTHONUNBUFFERED=1`).
    - unless: [ended, stopped, stacks]
      text: Under Slurm, use `srun --kill-on-bad-exit=1`, so that one dead rank ends the job.

  blind:
    - when: [unreadable]
      text: Check the path, and that the daemon's user may read the file and its folders.
    - when: [unreadable]
      text: Check that the job has started, and that its log volume is mounted where the daemon runs.
    - when: [unrecognised]
      text: Run `runvitals scan --explain` on the file to see why each kind of line was refused.
    - when: [unrecognised]
      text: Map your own keys with `signals`, or add `patterns`, in the run's entry in the config.

  spike:
    - text: No action is needed unless spikes become more frequent.
    - text: If they do, inspect the batches at those steps and lower the gradient clipping threshold.

  entropy_collapse:
    - text: Check whether reward is still rising. If it has levelled off, the policy has stopped exploring.
    - text: Add an entropy bonus, or sample at a higher temperature.

  behind_siblings:
    - text: Compare its settings with those of the other runs in the sweep, the learning rate first.
    - text: If only the seed differs, the setup is unstable. Try a lower learning rate or a longer warm-up.
    - text: Unless you need this run's result, stop it and give its GPUs to the others.

  length_collapse:
    - when: [gamed]
      text: Score an empty and a one-word response with the reward function. If either does well, fix the reward before you resume.
    - text: Read some recent responses, and resume from a checkpoint before the onset if they are empty or all alike.
    - text: Check that a length or KL penalty does not outweigh the reward for a right answer.
    - text: Check that the stop tokens and the chat template have not changed.

  length_cap:
    - text: Read some recent responses. If they repeat themselves, resume from before the onset with a lower learning rate.
    - trainers: [trl]
      text: If they are good but long, raise the length cap (`max_completion_length`). Truncated responses that are masked (`mask_truncated_completions`) give no gradient.
    - trainers: [verl]
      text: If they are good but long, raise the length cap (`data.max_response_length`).
    - text: Penalize responses that do not end, and check that the model's end token is one that stops generation.

  no_learning_signal:
    - when: [solved]
      unless: [trial]
      text: If this is the highest reward there is, stop the job or give it harder prompts.
    - when: [startup]
      text: Run the reward function on a few responses by hand. An answer format that it cannot parse scores every one the same.
    - unless: [startup, solved]
      text: Read some recent responses, and check that the reward's services still work. If the policy has broken, resume from before the onset.
    - text: Check that responses are not cut off before the answer, and that the temperature is above 0.
    - text: If the task is too hard, add easier prompts or partial credit, or sample more responses for each prompt.

  policy_collapse:
    - when: [startup]
      unless: [trial]
      text: Stop the job, and start again with a far lower learning rate, a warm-up and gradient clipping. Its first updates destroyed the policy.
    - unless: [startup, trial]
      text: Stop the job, as it is no longer learning. Resume from before the onset with a lower learning rate.
    - text: Add an entropy bonus, or raise the KL penalty.
    - text: Check that responses are sampled, with a temperature above 0.

  repeated_error:
    - text: The job goes on without whatever failed. Check the service, file or data that the error names.
    - when: [rl]
      text: If it comes from a reward function or a tool, those samples get a wrong reward. Resume from before the onset once it is fixed.

  entropy_explosion:
    - text: Read some recent samples. If they are turning into noise, resume from before the onset with a lower learning rate.
    - text: Lower the entropy bonus, or raise the KL penalty.

  overfitting:
    - unless: [trial]
      text: Keep the checkpoint with the best evaluation, and stop the job unless another metric is still improving.
    - text: Train for fewer epochs, or add data, augmentation or weight decay.

  not_learning:
    - text: Check that the learning rate is not 0 or far off, that the optimizer has the model's parameters, and that they are not frozen.
    - text: Check that labels match their inputs, then try to overfit a single batch.
