# Which logged keys feed which signal. To map a key of your own, use `signals:` in the config.
#
# A key is split into words, ignoring case and punctuation: `critic/score/mean`,
# `critic_score_mean` and `CriticScoreMean` are all "critic score mean". The longest phrase under
# `roles` that is found in a key decides its role. Each role has:
#   keys      Phrases, best first. Commas separate phrases of equal rank, and `a|b` is either word.
#   filler    Words to ignore. A key with any other extra words ranks below all keys without.
#   partial   Where extra words are allowed, if at all: as a `section` in front of a slash,
#             anywhere `before` the phrase, or on `both` sides.
#   exact     Phrases that rank last, and allow no extra words.
#   alone     Words that count only as a whole key, in an entry that has a step or a loss.
#   unless    Words that rule the role out.
version: 1

# A key with one of these words, or after one in its line, is not about training. Its loss is
# an `eval_loss`, its reward an `eval_reward`, and other values are ignored.
evaluation: >
  eval evals evaluate evaluating evaluation evaluator val valid validate validating validation
  test testing dev cv heldout holdout sanity inference predict predicting prediction

# A key with one of these words is a spread or an extreme, not the value itself.
spreads: >
  std stddev stdev sd var variance min max minimum maximum best worst top lowest highest p50 p90 p95
  p99 quantile quantiles quartiles percentile hist histogram

# A key with one of these words is a setting, a sum or a count.
never: >
  sum cumulative accumulated
  coef coeff coefs coefficient beta alpha lambda weight weights factor multiplier target threshold
  thresh limit clip clipping cap bonus initial init final prev previous delta diff gap change ratio frac
  fraction pct percent share count num number n interval every freq frequency window warmup decay
  type fn func function mode config cfg args hparams expected estimated remaining eta left
  no not zero nan ppl perplexity size

# What follows one of these words only describes the key: `loss_with_kl_penalty` is a loss.
qualifiers: with without over across after before between within vs versus

# A key with one of these words is a total, and ranks above its components.
totals: total tot overall combined

# Words that only name a key's section, or that it is a mean over the batch.
filler: >
  train training trainer learner actor policy default agent model main global step iter iteration
  batch current cur curr mean avg average metrics metric stats scalars charts losses info log logs
  objective optim perf misc rollout env all runners data ppo grpo rl rlhf progress value total
  time timing elapsed learning tr trn avr averaged 轮 步 次

# A key with one of these words is a rolling mean.
smoothed: running moving rolling smoothed smooth ema

# A speed with one of these words is a mean since the start, which hides a drop.
whole_run: running avg average overall mean

# A run that logs one of these words has a policy or preference loss, which may be 0 or negative.
reinforcement: >
  reward rewards rew return returns advantage advantages actor critic policy ppo grpo pg
  surrogate chosen rejected td q completion completions episode episodic game exploration
  discriminator generator gan

# The level of a loss with one of these words says nothing about how well training goes.
policy: >
  policy actor act rl pi pg ppo grpo surrogate surr critic cri vf q qf td generator gen g
  discriminator disc d adversarial adv gan

# Beside one of these words, a KL is a term of the loss, unless the run is reinforcement learning.
kl_terms: >
  recon recons reconstruction rec elbo vae latent mel kd distill distillation teacher student

# Beside one of these words, a plain KL is a baseline of a preference loss, and no drift.
preference: chosen rejected

# A line that is introduced by one of these words, or indented under one, shows settings.
asides: >
  config configs configuration args arguments namespace hyperparameters hyperparams hparams
  settings options kwargs

# A line that is introduced by one of these words shows a single sample or a message, not metrics.
not_metrics: prompt completion question answer solution trajectory example idx best warning error usage

# An entry with two of these words in its keys, and no step, is a dump of settings.
settings: seed dir path warmup decay workers accumulation optimizer scheduler dropout dataset

# The keys of single reward functions. Each expression has the function's name as its group.
components:
  # Any name will do here: `rewards/no_repeats/mean`.
  named: '(?i)(?:^|/)rewards?(?:_extra|_components?|_func\w*|_fns?)?/([^/]+)/(?:mean|avg)$'
  # These may as well be a statistic of the total: `reward/format`, but `reward/zero_frac`.
  guessed:
    - '(?i)(?:^|/)rewards?(?:_extra|_components?|_func\w*|_fns?)?/([^/]+)$'
    - '(?i)(?:^|/)reward_components?_([^/]+)$'
    - '(?i)(?:^|/)([^/ ]+_rewards?(?:_func\w*|_fn)?)(?:/mean|/avg)?$'
  # A guessed name needs a word that is none of these, nor `filler`.
  filler: reward rewards rew ep episode episodic raw task score scores fn func function per
  # It has none of these words, nor any of `never` or `spreads` that is not filler.
  unless: >
    chosen rejected margin margins accuracies time timing ms len scaled normalized norm discounted
    intrinsic rlhf non filtered median last kl error errors failed failures timeout timeouts penalty cost

roles:
  loss:
    partial: both
    filler: loss raw epoch per
    unless: scale scaler scaling mask time ms tokens
    keys:
      - loss, lm loss, gpt loss, sft loss, loss per token, loss tok,
        pérdida|perdida|perda|perte, 损失|损失值|训练损失|训练集损失|平均损失|总损失
      - pg|policy|actor|act|ppo|grpo|pi|rl loss, loss policy|pi|actor, policy gradient loss,
        surrogate|surr loss, loss surrogate|pg|clip|objective
      - total|tot loss, loss total|all, losses total, l total
      - cross entropy, cross entropy loss, ce|nll|mlm|mse|dpo|clip|diff loss, nll, xent, loss diff
    exact: ["train|training mse|rmse|ce|bce|bpb|l|error, l pix"]
    alone: cost, mse, ce, bce
  # It also stands in for the loss, in a log that has no better one.
  value_loss:
    partial: both
    filler: critic loss
    unless: scale scaler scaling mask time ms tokens
    keys:
      - value|vf|critic|cri|v loss, value function loss, loss value|v|vf|critic, loss value function
      - td|q|q1|q2|qf|qvalue|baseline loss, loss td|q|qf|qvalue, td error
  reward:
    partial: both
    filler: reward rewards obtained received earned collected achieved
    unless: >
      chosen rejected margin margins accuracy accuracies acc time timing ms len length scale
      penalty last normalized norm pred predicted shaping non loss rm code
    smoothed: >
      ep rew mean, eprewmean, episode reward|return mean, avg|average|mean reward|return last
    keys:
      - critic score, objective scores, raw reward|rewards
      - reward, rewards, reward score, ep rew|rews|reward|rewards|return|returns, ep rew mean, eprewmean, eprew,
        episode|episodic reward|rewards|return|returns, episode reward|return mean, ep ret,
        reward|rewards total, total reward|rewards, reward per episode, mean median reward,
        recompensa|récompense, 奖励|平均奖励|总奖励|回合奖励|回报|平均回报
      - critic rewards, rlhf reward, filtered reward
      - return, returns, rew, rews, episode score, cumulative reward, episode reward|return sum,
        avg|average|mean reward|return last, last mean|avg|average reward per episode,
        sum of reward|rewards, reward|return mean std
    exact: [score, scores, avg|mean|ep|episode r]
    alone: r, ret
  eval_reward:
    partial: both
    keys: [val test score, val core]
    exact: [validation accuracy]   # Only in a run that has a reward.
  reward_std:
    partial: section
    filler: critic group episode ep
    keys:
      - reward|rewards|rew|return|returns|score|scores std|stddev|stdev, std reward|rewards|return,
        std ep ret, std of|total reward, reward|rewards total std
  kl:
    partial: both
    unless: error time ms ctl ctrl controller scale vllm sampler mismatch rollout
    keys:
      - objective kl, critic kl, reward kl penalty, kl ref, ref kl, kl to ref, kl per seq,
        kl policy base, kl reference, reference kl
      - kl, kl div|divergence, kld, kl per token
      - kl loss, loss kl
      - kl penalty
  approx_kl:
    partial: both
    unless: time ms
    keys:
      - approx kl, approxkl, ppo kl, kl approx, approximate kl, approx kl div
      - old approx kl, kl old, kl sample train v2
      - kl sample train, kl sample train v1
  rollout_mismatch:
    partial: section
    keys:
      - rollout corr kl, mismatch kl, vllm kl, gen|generation kl error
      - rollout corr k3 kl, mismatch k3 kl, sampling logp difference,
        train rollout logprob abs diff, rollout train logprobs abs diff
      - rollout probs diff
  entropy:
    partial: before
    keys:
      - policy entropy
      - entropy, token entropy, approx entropy, ent
      - entropy loss, loss entropy
  grad_norm:
    partial: both
    unless: time ms loss penalty clipped
    keys:
      - grad|gradient|grads norm, gradnorm, gnorm, grad|gradient l2 norm, total norm, grdn,
        grad|gradient global|total norm, grad norm pre clip, pre clip grad norm,
        l2 norm grad, grad 2 0 norm, 梯度范数
      - grad norm post clip, post clip grad norm, clipped grad norm, grad norm clipped
    alone: norm, gn, grad, g norm, grad l2
  loss_scale:
    partial: section
    keys:
      - loss scale, grad scale, amp scale, scaler scale, lossscale, amp|grad|loss scaler
  throughput:
    partial: before
    filler: throughput speed device gpu
    unless: generation generate gen input output prompt decode prefill read write load
    keys:
      - cur|curr|current samples per sec, e2e tokens per sec
      - tokens|token|tok|toks|words per sec, tokens|token|tok per sec gpu|device, tps, wps, tgs,
        tokens|tok per sec per gpu|device, tokens per gpu per sec, tokens processed per sec,
        tokens train per sec per gpu,
        throughput
      - samples|sample|examples|images|img|imgs|im|seq|seqs|sequences|frames per sec, ips,
        samples|examples|images processed per sec
      - steps|step|it|its|iter|iters|iterations|batches|updates per sec, ups
      - throughput per gpu, tflops, tflop per sec, tflop per sec gpu
    exact: [per sec, "samples|images|img|tokens|tok|steps sec|s"]
  step_time:
    partial: section
    unless: >
      data dataloader loader policy actor critic env rollout optim optimizer model gen generation
      forward backward reward
    keys:
      - elapsed time per iteration, e2e latency, end to end latency, timing s step,
        time per step|iter|iteration|batch|update, step|iter|iteration|batch|update time,
        step|iter|iteration seconds|duration|secs|sec, time this iter, timing step total,
        sec|ms per step|it|iter|iteration|batch, dt, timing step, step timing, step timing in,
        batch cost, updt|update s, batch t, step|iter ms, step s, time metrics end to end
  response_length:
    partial: section
    keys:
      - generate avg num tokens, gen tokens per sample
      - response|responses|completion|completions|generation|gen length|len|lengths,
        completions|response mean length, completion|response tokens
  truncated_ratio:
    partial: section
    unless: prompt prompts aborted
    keys:
      - completions|completion|response|responses clipped|clip|truncated ratio,
        response length|len clip|clipped ratio, no eos ratio|ratios|rate,
        truncated|truncation|trunc|overlong ratio|rate|frac|fraction, frac|fraction truncated,
        truncated|overlong completions|responses ratio|rate|frac|fraction
    exact: ["rollout|is truncated, truncation"]
  clip_fraction:
    partial: section
    unless: critic value vf prompt length len grad gradient reward
    keys:
      - clipfrac, clip frac|fraction, pg clipfrac, pg clip frac|fraction|ratio, clip ratio region
      - clip ratio, ratio clipped, clipped frac|fraction, frac|fraction clipped
  learning_rate:
    partial: both
    unless: momentum scale mult scheduler schedule steps epochs start end base peak gamma
    keys: ["lr, learning rate, learningrate, lrate, 学习率"]

  # The roles below are not signals. They place an entry in the run, or give its speed.
  step:
    partial: before
    unless: >
      per eval save logging log accumulation accum micro start resume skipped inner sub
      stop avg mean
    keys:
      - training iteration, num updates, total timesteps
      - global step|steps, current steps, globalstep
      - step, iter, iteration, itr, iter num, step num, num steps, 步数|步骤|迭代
      - update, updates, nupdates, iterations, iters, it, timestep, timesteps, time step
      - batch, batch idx|id|num, progress
      - episode, epi, episodio, épisode, game, frame, round, rollout, steps, env steps, total num frames, total env interacts,
        num env steps sampled, num env steps sampled lifetime, 回合
    alone: up
  total:
    keys: ["step total, max steps|iters|iter|iterations, total steps|iters|iterations"]
  epochs:
    keys: ["epoch total, total|max|num epochs"]
  epoch:
    unless: rollout ppo policy
    keys: ["epoch, ep, epochs, época, époque, 轮次"]
  # The process that logged the entry.
  rank:
    keys: []
    alone: rank, local|global|world|dp rank, rank|worker|gpu id, process index, worker
  # Seconds, either of this step or since the start: its values tell which.
  time:
    unless: data policy actor env rollout optim model
    keys:
      - time elapsed, elapsed, elapsed time, time total, total time, wall, walltime, wall time,
        runtime, time, duration, dur, took, timestamp
    alone: seconds, secs, sec
  # A speed that is usually a mean since the start.
  mean_speed:
    keys: ["fps, sps, speed, train tokens|samples|steps per sec, train speed iter per sec"]
  skips:
    keys: ["number of skipped iterations, skipped iterations"]
