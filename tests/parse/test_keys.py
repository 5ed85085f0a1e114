"""What keys mean, alone and beside each other."""

import pytest

from monitor.parse import ParserConfig
from monitor.parse.keys.schema import EntryKind
from tests.support.logs import PARSER_CONFIG, expected, read, write

#: Keys, as trainers and hand-written loops spell them, by role.
KEYS = {
    "loss": """loss, train_loss, Loss/train, train/loss_step, tr_loss, trainloss, MSELoss, loss1,
        reduced_train_loss, learning/loss, loss/train/total, train/CrossEntropyLoss, avr_loss,
        loss/current, loss_simple, box_loss, loss_rpn_cls, loss_att, loss_q0, lm loss value,
        train_mse, loss_per_valid_token,
        loss_value, train-logloss, diff_loss, clip_loss, losses/policy_loss, Loss / Policy loss,
        LossPi, loss/clip, loss_objective, Loss/surrogate, actor/pg_loss, d_loss, lr_loss,
        reward_model_loss, ppo_actor/update/actor_loss/avg, ema_loss,
        learners/default_policy/total_loss, policy_loss_with_kl_penalty_averaged_over_batches""",
    "value_loss": """value_loss, losses/qf1_loss, losses/td_loss, critic/vf_loss, loss/value_avg,
        LossV, loss/vf, loss/critic1, loss_critic, loss_qvalue, Loss/value_function, q1_loss,
        Mean value_function loss, Loss / Value loss, info/learner/default_policy/vf_loss""",
    "eval_loss": """eval_loss, val_loss, valid_loss, Loss/val, validation/loss, valloss, cv_loss,
        test loss, dev_loss, val/box_loss, metrics/eval/CrossEntropy, eval/c4_en/loss,
        validation lm loss value, eval-logloss""",
    "reward": """reward, charts/episodic_return, rew, reward/reward, AverageEpRet, running_reward,
        Reward / Total reward (mean), env_runners/episode_return_mean, train/returns_stat/mean,
        critic/score/mean, reward/overall, reward/avg_raw_reward, env/all/reward/total,
        ppo_actor/task_reward/avg, objective/verifiable_reward, rewards/step, Train/mean_reward,
        rollout/mean_total_reward_across_all_prompts, Avg Reward (last 100), episode/score,
        Environment/Cumulative Reward, grader/evaluate_answer/reward""",
    "eval_reward": """eval/mean_reward, test_reward, eval_reward, val/reward_score,
        val-core/gsm8k/reward/mean@1, val/test_score/math, AverageTestEpRet,
        evaluation/env_runners/episode_return_mean, test/returns_stat/mean""",
    "reward_std": "reward_std, train/reward_std, critic/rewards/std, StdEpRet, reward/std",
    "kl": """kl, objective/kl, actor/kl_loss, KL_ref, policy/policy_kl, objective/kl_avg, kl_k3,
        approx_kl_between_policy_and_reference, optim/kl_policy_base""",
    "approx_kl": """approx_kl, losses/old_approx_kl, policy/approxkl_avg, actor/ppo_kl,
        approx_kl_k3, ppo_actor/update/approx_kl/avg""",
    "rollout_mismatch": """rollout_corr/kl, sampling/sampling_logp_difference/mean, vllm_kl,
        train/gen_kl_error, Generation KL Error, Mismatch KL, training/rollout_probs_diff_mean,
        train/train_rollout_logprob_abs_diff""",
    "entropy": """entropy, losses/entropy, actor/entropy_loss, policy/policy_entropy, loss/ent,
        dist_entropy, token_entropy_averaged_over_batches""",
    "grad_norm": """grad_norm, gnorm, optim/total_grad_norm, learning/raw_grad_norm, grad_norm_1,
        grad/norm/total, l2_norm/grad/global, grad_2.0_norm_total, grad_norm_pre_clip,
        gradient_global_norm_before_clipping, unclipped_grad_norm, actor_train/grad_norm""",
    "loss_scale": "loss_scale, grad_scale, amp_scaler, fp16/loss_scale",
    "throughput": """tokens_per_second_per_gpu, throughput/device/tokens_per_second, ips, tok/s,
        perf/per_device_tokens_per_sec, throughput/samples_per_sec, tokens_processed_per_second""",
    "step_time": """step_time, perf/step_time_seconds, train_step_timing in s, batch_cost, s/it,
        iter_time, Batch (t), timing_s/step, ms/batch, system/step_time, time/step""",
    "response_length": "completions/mean_length, response_length/mean, sampler/completion_len",
    "truncated_ratio": """completions/clipped_ratio, response_length/clip_ratio, truncation_rate,
        rollout/truncated, rollout/truncated_ratio, ppo_actor/no_eos_ratios/avg""",
    "clip_fraction": """train/clip_fraction, losses/clipfrac, actor/pg_clipfrac, ClipFrac,
        policy/clipfrac_avg, clip_ratio/region_mean, train/fraction_clipped""",
    "learning_rate": """lr, learning_rate, charts/learning_rate, lr-AdamW, lr/pg0, actor_lr,
        Loss/learning_rate, optim/lr, current_lr_0, Learning / Learning rate""",
    "step": "step, global_step, env_step, iter, num_env_steps_sampled_lifetime, TotalEnvInteracts",
    None: """best_val_loss, prev_loss, loss_weight, loss_coef, alpha_loss, DeltaLossPi, gloss,
        loss at step, loss after, aux_loss_scale, lg_loss_scale, kl_coef, target_kl, kl_max,
        max_grad_norm, grad_norm_clip, clip_grad_norm, param_norm, eval_grad_norm, ent_coef,
        episode_reward_max, rewards/chosen, frac_reward_zero_std, reward_max_over_prompts,
        eval_reward_std, val_ppl, eval_step, val_iter, eval_runtime, eval_samples_per_second,
        data_time, data_wait, loader_time, reader_cost, time/data_loading, data/batch_time,
        optimizer_step_time, prompt_length/clip_ratio, critic/vf_clipfrac, clip_ratio/low_min,
        clip_range, min_lr, lr_decay, lr-SGD-momentum, lora_rank, step_avg,
        sampling/sampling_logp_difference/max, training/rollout_probs_diff_valid""",
}


def schema(keys, style="data", config=PARSER_CONFIG):
    return config.schema(tuple(keys.split(", ")), style)


@pytest.mark.parametrize("role", KEYS)
def test_a_key_has_its_role(role):
    keys = [key.strip() for key in KEYS[role].split(",")]
    found = {key: (it := PARSER_CONFIG.read_key(key)[1]) and it.role for key in keys}
    assert found == dict.fromkeys(keys, role)


@pytest.mark.parametrize(
    ("keys", "role", "best"),
    [
        ("value_loss, policy_loss", "loss", "policy_loss"),
        ("value_loss, my_policy_loss_v2", "loss", "my_policy_loss_v2"),
        ("bc_loss, td_loss", "loss", "td_loss"),
        ("box_loss, cls_loss", "loss", "box_loss"),
        ("det_box_loss, det_total_loss", "loss", "det_total_loss"),
        ("det/box_loss, det/loss", "loss", "det/loss"),
        ("total_loss, policy_loss, vf_loss", "loss", "policy_loss"),
        ("loss_value, loss_policy", "value_loss", "loss_value"),
        ("loss_avg, loss_value", "loss", "loss_value"),
        ("loss_avg, loss_val", "loss", "loss_val"),
        ("loss_train, loss_val", "eval_loss", "loss_val"),
        ("grad_norm_avg, grad_norm_val", "grad_norm", "grad_norm_val"),
        ("box_loss, loss_ema", "loss", "loss_ema"),
        ("format_reward, sum_of_parts, task_total_reward", "reward", "task_total_reward"),
        ("reward/format, reward/overall", "reward", "reward/overall"),
        ("time_step, loss", "step", "time_step"),
        ("loss, recon_loss, kl_loss", "kl", None),
        ("reward, teacher_kl", "kl", "teacher_kl"),
        ("step, sec, sec", "time", None),
        ("val_score, val_loss", "eval_reward", None),
        ("step, loss, rank", "rank", "rank"),
        ("local_rank, loss", "rank", "local_rank"),
        ("gpu_id, step, loss", "rank", "gpu_id"),
        ("step, loss, gpu", "rank", None),
        ("gpu_mem, step, loss", "rank", None),
        ("step, loss, mean_rank", "rank", None),
    ],
)
def test_the_best_key_of_an_entry(keys, role, best):
    assert schema(keys).names.get(role) == best


def test_a_lone_value_loss_feeds_both_signals():
    reading = read(write("step $step td_loss $loss"))
    assert reading.all_values == dict.fromkeys(("loss", "value_loss"), expected("$loss")["loss"])


def test_a_line_with_only_parts_of_a_loss_and_no_step_has_a_loss():
    reading = read(write("loss_disc=$loss, loss_gen=$x, loss_mel=$y, loss_kl=$y"))
    assert reading.values == expected("$loss")


def test_a_section_does_not_hide_a_key_on_a_line_of_its_own():
    assert schema("my_objective/kl_divergence_mean", "line").names.keys() == {"kl"}
    assert not schema("a terrible loss", "line").names


def test_a_value_loss_ranks_below_a_policy_loss_of_another_entry():
    tiers = [
        next(match.tier for match in schema(key, "scalar").matches if match.signal == "loss")
        for key in ("losses/policy_loss", "ppo1/policy_loss", "losses/value_loss")
    ]
    assert tiers[0] < tiers[1] < tiers[2]


@pytest.mark.parametrize(
    ("key", "policy"),
    [("actor/pg_loss", True), ("loss_G", True), ("q_loss", True), ("lm_loss", False)],
)
def test_a_name_tells_whether_the_level_of_a_loss_means_anything(key, policy):
    assert [m.policy for m in schema(key).matches if m.signal == "loss"] == [policy]


@pytest.mark.parametrize(
    ("keys", "reinforcement"),
    [
        ("loss, kl", False),
        ("loss, recon, kld", False),
        ("loss, clip_frac", False),
        ("loss, kl, entropy", True),
        ("loss, objective/kl", True),
        ("loss, approx_kl", True),
        ("loss, kl, reward", True),
    ],
)
def test_a_kl_alone_is_no_reinforcement_learning(keys, reinforcement):
    assert schema(keys).reinforcement == reinforcement


@pytest.mark.parametrize(("key", "signal"), [("val loss", "eval_loss"), ("lr", "learning_rate")])
@pytest.mark.parametrize("style", ["line", "group", "data"])
def test_an_auxiliary_value_is_kept_but_is_no_training_step(key, signal, style):
    found = schema(key, style)
    assert (found.kind, [match.signal for match in found.matches]) == (EntryKind.NONE, [signal])


def test_the_loss_may_be_mapped_to_an_evaluation_key():
    config = ParserConfig.load({"loss": "val_loss"})
    found = schema("step, loss, value_loss, val_loss", config=config)
    assert [c.match.key for c in found.candidates if c.match.signal == "loss"] == ["val_loss"]
    assert found.kind is EntryKind.STEPPED


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("rewards/correct/mean", "correct"),
        ("train/rewards/no_repeats/mean", "no_repeats"),
        ("rewards/valid_json/mean", "valid_json"),
        ("rewards/format_reward_func", "format_reward_func"),
        ("reward/accuracy", "accuracy"),
        ("reward_extra/acc/mean", "acc"),
        ("objective/verifiable_reward", "verifiable_reward"),
        ("critic/tool_reward/mean", "tool_reward"),
        *((key, None) for key in ("rewards/correct/std", "eval/rewards/correct/mean")),
        *((key, None) for key in ("rewards/chosen", "rewards/margins", "reward/overall")),
        *((key, None) for key in ("critic/rewards/mean", "reward/zero_frac", "reward/max")),
        *((key, None) for key in ("mean_reward", "episode_reward", "test_reward", "best_reward")),
    ],
)
def test_the_key_of_one_reward_function_gives_its_name(key, name):
    assert PARSER_CONFIG.key_rules.component(key) == name
