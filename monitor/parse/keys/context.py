"""Corrects the roles of keys by what else is in their entry."""

from collections.abc import Container

from monitor.core.signals import SIGNALS
from monitor.parse.keys.roles import DESCRIBED, PARTIAL, ROLLING, TIER, KeyRole, KeyRules
from monitor.parse.keys.schema import Style

#: The rank of a key that the user has mapped.
USER_RANK = -TIER
#: From this rank on, as for `batch` and `episode`, a step key may not be what the entries count.
VAGUE_STEP = 4 * TIER
_NAME = 3  # More words than this may be a piece of a sentence.
_NEARLY_ALL, _MANY = 0.75, 5
_EPISODE_WORDS = frozenset({"ep", "episode", "episodic", "eprewmean"})
_EPISODES = {("episode",), ("epi",), ("game",)}
#: A bare `R` is a reward beside one of these words, and else as often a recall or a correlation.
_BESIDE_R = frozenset({"ep", "episode", "eps", "epsilon", "kl"})

Words = tuple[str, ...]
#: By the key's position in the entry.
Roles = dict[int, KeyRole]


def best_positions(roles: Roles) -> dict[str, int]:
    """The position of the best key for each role."""
    best: dict[str, int] = {}
    for at, key_role in roles.items():
        if key_role.role not in best or key_role.rank < roles[best[key_role.role]].rank:
            best[key_role.role] = at
    return best


def apply_context(
    roles: Roles, keys: list[Words], style: Style, rules: KeyRules, mapped: Container[str]
) -> Roles:
    """`mapped` has the roles that only a key of the user's may have."""
    every_word, best = {word for key in keys for word in key}, best_positions(roles)
    # A config names counts too, such as `total_training_steps`, so a vague one is no proof.
    sure = "step" in best and roles[best["step"]].rank < VAGUE_STEP
    if not sure and len(every_word & rules.settings) >= 2 + ("step" in best):
        return {}
    roles = roles | (_values_and_means(roles, keys, rules, mapped) if "avg" in every_word else {})
    if not best.keys().isdisjoint(("step", "epoch", "loss", "value_loss")):
        for at, key in enumerate(keys):
            # A word that comes twice is a unit, as in `10 sec: 5, 60 sec: 6`.
            if (alone := rules.alone.get(key)) and alone.role not in mapped and keys.count(key) < 2:
                roles.setdefault(at, alone)
        if "r" in every_word and every_word.isdisjoint(_BESIDE_R):
            roles = {at: it for at, it in roles.items() if keys[at] != ("r",) or it.rank < TIER}
    if "epoch" not in best and "epoch" not in mapped and "reward" in best:
        roles |= _episodes_as_epochs(roles, keys)
    if "epoch" in best:
        roles = {
            at: it for at, it in roles.items() if it.role != "step" or it.rank < PARTIAL * TIER
        }
    # In free text, a key counts without a step or an epoch only if we know all after its last
    # slash, or if the line lists several parts of a loss.
    if style == "line" and best_positions(roles).keys().isdisjoint(("step", "epoch")):
        parts = {at for at, it in roles.items() if it.role == "loss" and len(keys[at]) <= _NAME}
        doubtful = {at for at, it in roles.items() if it.rank >= DESCRIBED * TIER}
        roles = _without(roles, doubtful - parts if len(parts) > 1 else doubtful)
        if len(keys) >= _MANY and [(it.role, it.rank > 0) for it in roles.values()] == [
            ("kl", True)
        ]:
            return {}  # Among nothing but unknown keys, as in a profile, it names a piece of code.
    if style == "group":
        roles |= _among_evaluations(roles, keys, rules)
    roles |= _beside_a_policy_loss(roles, keys)
    if not (every_word.isdisjoint(rules.kl_terms) or is_reinforcement(roles, keys, rules)):
        roles = _without(roles, _guessed(roles, "kl"))
    # A bare `score` is as often an accuracy or a BLEU as a reward.
    if every_word.isdisjoint(rules.reinforcement):
        rewards = _guessed(roles, "reward", "eval_reward")
        roles = _without(roles, [at for at in rewards if keys[at][-1].startswith("score")])
    # An agent that plays episodes has no reference model, so its KL is that of the update.
    best = best_positions(roles)
    if "reward" in best and is_episodic(best, keys) and "approx_kl" not in best:
        roles |= {at: it._replace(role="approx_kl") for at, it in _guessed(roles, "kl").items()}
    return roles


def is_episodic(best: dict[str, int], keys: list[Words]) -> bool:
    """Whether the entry shows an agent in an environment."""
    of_episode = "reward" in best and not _EPISODE_WORDS.isdisjoint(keys[best["reward"]])
    return of_episode or ("mean_speed" in best and "fps" in keys[best["mean_speed"]])


def is_reinforcement(roles: Roles, keys: list[Words], rules: KeyRules) -> bool:
    """Whether the entry shows that the run has a policy or preference loss.

    A KL alone does not: it is as often a term in the loss of a VAE or of a distillation.
    """
    best = {role: roles[at] for role, at in best_positions(roles).items()}
    return (
        not all(map(rules.reinforcement.isdisjoint, keys))
        or not best.keys().isdisjoint(("reward", "approx_kl"))
        or ("kl" in best and (best["kl"].rank < TIER or "entropy" in best))
    )


def _values_and_means(
    roles: Roles, keys: list[Words], rules: KeyRules, mapped: Container[str]
) -> Roles:
    """Beside `loss_avg`, `loss_val` is the latest value and no validation, and ranks above it."""
    stems = {key[:-1]: at for at, key in enumerate(keys) if key[-1:] == ("avg",)}
    changed = {}
    for at, key in enumerate(keys):
        stem = key[:-1] if key[-1:] in (("val",), ("value",)) else key
        mean_at = stems.get(stem)
        if mean_at is None or (mean := roles.get(mean_at)) is None or mean.role in mapped:
            continue
        if (at not in roles or roles[at].rank != USER_RANK) and mean.role in SIGNALS:
            changed[at] = rules.key_role(" ".join(stem)) or mean
            changed[mean_at] = mean._replace(rank=mean.rank + ROLLING * TIER, smoothed=True)
    return changed


def _episodes_as_epochs(roles: Roles, keys: list[Words]) -> Roles:
    """A step beside an episode may be counted within it, and then begins anew with each."""
    step = best_positions(roles).get("step")
    at = next((at for at, key in enumerate(keys) if key in _EPISODES and at in roles), step)
    if at is None or at == step or roles[at].role != "step":
        return {}
    has_total = keys[at + 1 : at + 2] == [("step", "total")]
    return {at: KeyRole("epoch", 0)} | ({at + 1: KeyRole("epochs", 0)} if has_total else {})


def _among_evaluations(roles: Roles, keys: list[Words], rules: KeyRules) -> Roles:
    """In a dict of evaluation results, `mmlu_loss` is the loss on a benchmark."""
    evaluated = sum(not rules.evaluation.isdisjoint(key) for key in keys)
    if evaluated < _NEARLY_ALL * len(keys):
        return {}
    return {
        at: it._replace(role="eval_loss")
        for at, it in roles.items()
        if it.role == "loss"
        and it.rank >= PARTIAL * TIER
        and not it.policy
        and "train" not in keys[at]
    }


def _beside_a_policy_loss(roles: Roles, keys: list[Words]) -> Roles:
    """There, `loss_value` is the critic's."""
    losses = _guessed(roles, "loss")
    return {
        at: it._replace(role="value_loss", policy=True)
        for at, it in losses.items()
        if keys[at][-2:] == ("loss", "value") and any(loss.policy for loss in losses.values())
    }


def _guessed(roles: Roles, *wanted: str) -> Roles:
    """The keys in these roles, but for those that the user has mapped."""
    return {at: it for at, it in roles.items() if it.role in wanted and it.rank != USER_RANK}


def _without(roles: Roles, positions: Container[int]) -> Roles:
    return {at: it for at, it in roles.items() if at not in positions}
