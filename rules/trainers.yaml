# The trainers known by name. Each adds to the generic reader only what that cannot guess. Where
# two could claim an entry, the earlier one has it. Keys are given as words, as in `signals.yaml`.
#   signatures    An entry is this trainer's if it has all the keys of one of these sets.
#   keys          Its keys that mean something else than usual; null means nothing.
#   closing       The keys of the summary that it logs when training is over.
#   messages      As in `messages.yaml`. They come before those.
#   scale_floor   The lowest loss scale that its scaler goes to.
#   counts_skipped_steps   Whether its step advances on a skipped one.
#   in_dicts      Its signatures are common words, so they count only in a dict.
#   bar_shows_mean   Its bar's rate is the mean since the epoch began.
#   library       Other trainers are built on it, and their name says more.
version: 1
trainers:
  - name: deepspeed-chat
    signatures: ["ppo ep, act loss", "ppo epoch, actor loss", "latency, tflops, time seq"]
    keys: {latency: {role: step_time}, ppo ep: null, ppo epoch: null}
    scale_floor: 1
    messages:
      - {has: => latency, pattern: '(?:generation|training) {1,8}=> latency'}
      - {has: too short, pattern: 'too short (?:generated answer|for rank)'}
      - {has: 'overflow, skipping both', means: skip}
      - {has: saving model ..., pattern: '^ *+saving model \.\.\.$', means: finished}

  - name: gpt-neox
    signatures: ["iteration, approx flops per gpu"]
    scale_floor: 1
    messages:
      - {has: results at the end of training, means: finished}

  - name: megatron
    signatures:
      - iteration, elapsed time per iteration ms
      - iteration, elapsed time per iteration s
    scale_floor: 1
    messages:
      - has: successfully saved checkpoint
        pattern: 'successfully saved checkpoint (?:at|from) (?P<name>iteration .{1,300})'
        means: checkpoint
      - {has: saving checkpoint at iteration}
      - {has: after training is done, means: finished}
      - {has: exiting program at iteration, means: finished}
      - {has: 'exiting program after # minutes', means: finished}
      - {has: exiting program after receiving sigterm, means: stop, why: terminated}
      - {has: unexpected result, pattern: 'result (?:nan|-?inf) \(', means: death, why: nonfinite}

  # Its scaler goes below 1, and announces each new scale from every rank. So does apex's.
  - name: fairseq
    signatures: ["num updates, wps", "num updates, gnorm"]
    scale_floor: 1.0e-4
    counts_skipped_steps: false
    messages:
      - has: overflow detected,
        pattern: 'overflow detected, (?:ignoring gradient, )?setting (?:loss )?scale to(?: to|:)? (?P<scale>#)'
        means: skip
      # The summary of an epoch has the keys of a step, but holds means over the whole epoch.
      - {has: train, pattern: '\| train \| |\[train\]\[INFO\] - (?:\{\"epoch|epoch # \|)'}
      - {has: minimum loss scale reached, means: death, why: loss_scale_floor}
      - {has: gradients are nan/inf, means: death, why: nonfinite}
      - {has: done training in, means: finished}

  - name: verl
    signatures: [critic score mean]
    messages:
      - {has: grad_norm is not finite, means: skip by gradient}
      - {has: final validation metrics, means: finished}
      - has: local_global_step_folder
        pattern: 'local_global_step_folder: (?P<name>\S{1,300})'
        means: checkpoint

  - name: openrlhf
    signatures: ["global step, policy loss, actor lr", "global step, policy loss, return", gpt loss]
    messages:
      # This bar counts micro-batches, anew in every round.
      - {has: act_lr=, pattern: '^ *+train epoch \[#/#\]'}

  - name: nemo-rl
    signatures: [generation kl error, mean generation length]
    messages:
      - {has: max number of steps has been reached, means: finished}
      - {has: timeout has been reached, means: finished}

  - name: slime
    signatures: ["train pg loss, train ppo kl", rollout raw reward, perf actor train tok per sec]
    keys:
      rollout rewards: null   # Centred on each group's mean, so always near 0.
      perf actor train tok per sec: {role: throughput}
      perf: {role: step}
    messages:
      - {has: 'critic-step #:'}

  - name: trl
    signatures:
      - reward, reward std, epoch
      - objective kl, objective scores
      - rewards chosen, rewards rejected, epoch
    keys: {episode: null}   # PPO counts samples in it.
    messages:
      - {has: kl divergence is starting to become negative}
      - {has: skipping batch, pattern: 'exceeds threshold #\. skipping batch', means: skip}

  - name: transformers
    signatures:
      - loss, learning rate, epoch
      - loss, grad norm, epoch
      - current steps, total steps
    keys: {throughput: null}   # LLaMA-Factory's mean since the start, or 0.
    closing: train loss, train runtime
    in_dicts: true
    library: true
    messages:
      - {has: training completed. do not forget, means: finished}
      - {has: '***** train metrics *****', means: finished}

  - name: torchtitan
    signatures: ["step, loss, memory, tps", "step, loss, memory, wps"]
    messages:
      - {has: loss or gradient norm is not finite, means: death, why: nonfinite}

  - name: nanogpt
    signatures: ["iter, loss, time ms", "step, loss, norm, dt ms"]
    keys: {time ms: {role: step_time, scale: 0.001}}

  - name: llm.c
    signatures: ["s, trl", "s, tel"]
    keys: {s: {role: step}, trl: {role: loss}, tel: {role: eval_loss}}

  - name: stable-baselines3
    signatures:
      - time total timesteps
      - time fps
      - rollout ep rew mean
      - r, l, t   # The columns of monitor.csv: an episode's reward, length and time.
    keys: {train entropy loss: {role: entropy, scale: -1}, r: {role: reward, rank: 10}}
    messages:
      - {has: 'early stopping at step # due to reaching max kl'}

  - name: rsl_rl
    signatures: [learning iteration, mean action noise std]
    keys:
      learning iteration: {role: step, rank: 20}
      mean reward: {role: reward, rank: 10, smoothed: true}   # Of the last 100 episodes.
    messages:
      - {has: environment contained nan, means: death, why: nonfinite}

  # Its S is the success rate.
  - name: td-mpc2
    signatures: ["e, i, r, s"]
    keys: {i: {role: step}, r: {role: reward}}

  # DrQ, and the agents that keep its logger: frames, steps, episodes and reward.
  - name: drq
    signatures: ["e, s, r"]
    keys: {s: {role: step}, r: {role: reward}}

  - name: lightning
    signatures: [v num]
    bar_shows_mean: true
    library: true
    messages:
      - {has: '`trainer.fit` stopped', means: finished}

  - name: deepspeed
    signatures: ["step, skipped", running avg samples per sec, "steps, iter time s"]
    keys:
      skipped: {role: skips_so_far}
      # It times the engine alone, so a trainer's own figure for the whole step is better.
      curr samples per sec: {role: throughput, rank: 30}
      epoch: null   # The timer's own count, not the trainer's.
    scale_floor: 1
    library: true
    messages:
      - has: skipping step
        pattern: '(?:overflow! rank (?P<rank>#)|overflow detected\.|loss scale overflow!) skipping step(?:\. attempted loss scale: (?P<old>#)(?:, reducing to (?P<scale>#))?)?'
        means: skip
        every_line: true
      # Every rank of the fused optimizer says these too, of the skip that is counted above.
      - {has: grad overflow}
      - {has: dynamic loss scale from}
      - {has: invalidate trace cache}
      - {has: 'time (ms) |'}
      - {has: loss scale already at minimum, means: death, why: loss_scale_floor}
      - has: exits with return code
        pattern: 'exits with return code(?: = (?P<status>#))?'
        means: death
        why: exit_code
      - {has: exits successfully, pattern: 'process # exits successfully', means: finished}
      - {has: is ready now, pattern: 'checkpoint (?P<name>\S{1,200}) is ready', means: checkpoint}
      - {has: '[torch] sav'}   # Each shard of the checkpoint above.

  - name: apex
    library: true
    messages:
      - has: skipping step,
        pattern: '(?:gradient overflow\.|overflow within closure!) {1,2}skipping step, (?:loss scaler # )?reducing loss scale to (?P<scale>#)'
        means: skip
      - {has: 'gradient overflow, skipping update', means: skip}
      - {has: overflow!, pattern: '^ *+OVERFLOW!$', means: skip}
