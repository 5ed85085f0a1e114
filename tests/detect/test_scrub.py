import json
import random
import string
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.redaction import EXCERPT_WIDTH, excerpt, redact
from tests.support.daemon import Watch
from tests.support.receivers import Slack

#: Joined here, so that no scanner takes this file for a leak.
KEY = "".join(["Zq8v", "T3kL", "m9Xw", "2RbN", "7cYd"])
HEX = "0f3a9c7e51b2d846" * 2
UUID = "0f3a9c7e-51b2-4d84-a6c0-9e17b35d2f48"


@pytest.mark.parametrize(
    "line",
    [
        "HF_TOKEN={}",
        "export WANDB_API_KEY='{}'",
        "AWS_SECRET_ACCESS_KEY: {}",
        '{{"password": "two words {}"}}',
        "Namespace(hub_token='{}', lr=0.1)",
        "train.py --hf-token {} --lr 0.1",
        "Command '['train.py', '--api-key', '{}']' returned non-zero exit status 1",
        "Authorization: Bearer {}",
        "cannot reach postgres://admin:{}@db:5432/runs",
        "403 for https://bucket.example.com/ckpt.pt?X-Amz-Signature={}&x=1",
        "POST https://hooks.example.com/services/T01/B02/{} failed",
        "invalid hf_{}",
        "Incorrect key provided: sk-proj-{}",
        "cloning with ghp_{}",
        "logged in as {0}{0}",
        "refused the_key_of_our_own_production_inference_cluster_{}",
        "cloning with glpat-ab-{}",
        "-----BEGIN RSA PRIVATE KEY----- {}",
    ],
)
def test_secrets_are_removed(line):
    for cleaned in (redact(line.format(KEY)), excerpt(line.format(KEY))):
        assert KEY[4:12] not in cleaned


@pytest.mark.parametrize("secret", [KEY, f"a_{KEY[:11]}-{KEY[11:]}", HEX, UUID])
@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/ping/{}",
        "https://example.org/bot1234:{}/send",
        "example.org/ping/{}/fail",
        "node-7:8000/{}",
        "Max retries exceeded with url: /ping/{}",
        "Max retries exceeded with url: /score?code={}",
        "broken by 'ConnectionError()': /ping/{}",
        '"POST /ping/{} HTTP/1.1"',
        "cannot reach /api/ping/{}",
        "score?a=1&b={}",
    ],
)
def test_a_url_is_known_without_its_scheme(url, secret):
    cleaned = redact(f"Error: {url.format(secret)} (Caused by a timeout)")
    assert cleaned.endswith(" (Caused by a timeout)")
    assert secret[2:8] not in cleaned
    assert secret[-6:] not in cleaned


@pytest.mark.parametrize("prefix", ["", "gsk_", "acme-live-", "v2."])
@pytest.mark.parametrize(
    ("alphabet", "length"),
    [
        (string.ascii_letters + string.digits, 24),
        (string.ascii_letters + string.digits + "-_", 43),
        (string.ascii_letters + string.digits + "+/", 40),
        (string.ascii_lowercase + string.digits, 32),
        (string.hexdigits[:16], 40),
    ],
    ids=["base62", "base64url", "base64", "base36", "hex"],
)
def test_random_tokens_are_removed_whatever_their_prefix(prefix, alphabet, length):
    draw = random.Random(0)
    tokens = ["".join(draw.choices(alphabet, k=length)) for _ in range(200)]
    shown = "".join(redact(f"could not log in with {prefix}{token}.") for token in tokens)
    assert sum(token[:10] in shown or token[-10:] in shown for token in tokens) <= 2


@pytest.mark.parametrize("secret", ["hunter2x", "48151623", "p4ss/w@rd,x9!"])
@pytest.mark.parametrize(
    "line",
    [
        "OPENAI_KEY={} python train.py",
        "DB_PASS={}",
        "PGPASS={}",
        "db_pass: {}",
        "SMTP_PW={}",
        "GITHUB_PAT={}",
        "SECRET_KEY_BASE={}",
        "TOKEN_FOR_CI={}",
        "OPENAI_KEY_2={}",
        "wandb.login(key='{}')",
        "login('{}')",
        "{{'openaiKey': '{}', 'lr': 0.1}}",
        '{{"log": "{{\\"db_pass\\": \\"two words {}\\"}}"}}',
        "os.environ['OPENAI_KEY'] = '{}'",
        "os.environ.setdefault('OPENAI_KEY', '{}')",
        "password=b'two {}'",
        "password => {}",
        "api_key=SecretStr('a {}')",
        "get(url, auth=('bob', '{}'))",
        "HTTPBasicAuth('bob', '{}')",
        "<password>{}</password>",
        "machine example.org login bob password {}",
        "Incorrect API key provided: {}",
        "Cookie: theme=dark; session={}",
        "-H 'Ocp-Apim-Subscription-Key: {}'",
        "train.py --key {} --lr 0.1",
        "train.py --db-pass 'two {}'",
        "curl -u bob:{} x",
        "curl -sSu 'bob:two {}' x",
        "curl -ubob:{} x",
        "curl --user=bob@example.org:{} x",
        "Command '['curl', '-u', 'bob:{}']' failed",
        "mysql -u bob -p{} runs",
        "sshpass -p {} ssh node",
        "docker login -u bob -p {}",
        "redis-cli -h db -a {}",
        "wandb login --relogin {}",
        "postgresql://u:x/{}@db/x",
        "redis://:{}@db:6379",
        "https://bob:a?b#{}@example.org",
        "bob:{}@tcp(db:3306)/runs",
        "bob:{}@db.example.org",
    ],
)
def test_short_secrets_are_known_by_what_stands_before_them(line, secret):
    cleaned = redact(f"RuntimeError: failed; {line.format(secret)}")
    assert cleaned.startswith("RuntimeError: failed; ")
    assert secret[:4] not in cleaned
    assert secret[-3:] not in cleaned


@pytest.mark.parametrize(
    "line",
    [
        "{'loss': 0.5, 'prompt': 'Alice has a private note'}",
        '{"step": 3, "completions": ["Alice", "Bob"], "loss": 0.5}',
        '{"loss": 0.5, "response": "He said \\"Alice\\" twice"}',
        "loss 0.5 | Question: where does Alice live",
        "loss=0.5 <|im_start|>user Alice",
        "loss 0.5 ValueError: cannot parse 'the note that Alice wrote'",
        "{'loss': 0.5, 'note': 'Alice的私人笔记内容'}",
    ],
)
def test_training_text_is_removed(line):
    assert "Alice" not in excerpt(line)
    assert "loss" in excerpt(line) or "step" in excerpt(line)


@pytest.mark.parametrize(
    "line",
    [
        "step 12 | loss 3.41 | tokens/s: 31577 | num_tokens=4096 | time_per_token: 0.002",
        "{'loss': 0.5, 'completion_length': 170.6, 'completions/mean_length': 12.5}",
        "step:9 - response_length/mean:212.5 - prompt_length/max:512 - actor/entropy:0.28",
        "iteration 5/100 | consumed samples: 2560 | lm loss: 6.1E+00 | loss scale: 4096.0",
        "step 3 key_loss=0.31 loss_key=0.25 forward_pass: 12.5ms pass=3 pass@1: 0.4 keys: 4096",
        "step:3 - val/acc/mean@16:0.5 - val:pass@k:0.7 - grad_norm/key:1.2e-03 - first_pass=True",
        "RuntimeError: in the backward pass: CUDA error. Missing key: model.norm.weight",
        "KeyError: 'labels' at tcp://node-1:29500, token 17 of 512",
        "srun -p gpu docker run -u 1000:1000 -p 80:80 image:v1@sha256:ab python -u train.py",
        "MAX_TOKENS=4096 TOKENIZERS_PARALLELISM=false SSH_KEY_FILE=/run/id",
        "Saving checkpoint to /scratch/run_2026/checkpoints/global_step_700",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.21 GiB.",
        f"Saving to /data/MyFirstProject/mlruns/0/{HEX}/artifacts/model and s3://runs/{UUID}/last",
        f'File "/tmp/torchinductor_bob/3a/c{HEX}.py", line 7, in call',
        f"run_id={HEX} at commit {HEX} on GPU-{UUID}",
        f"View run at http://mlflow:5000/#/experiments/1/runs/{HEX}",
        "wandb/run-20260304_074135-x7kq9zw2 of Job 'raysubmit_Xk3vB9qLmZ2wRt7Y'",
        "404 for https://huggingface.co/Qwen/Qwen3-VL-235B-A22B-FP8/resolve/main/config.json",
        "See https://pytorch.org/docs/stable/notes/cuda.html#environment-variables",
        "Qwen2_5_VLForConditionalGeneration XLMRobertaForQuestionAnswering hf_hub_download",
        "Sm100BlockScaledPersistentDenseGemmKernel ncclDevKernel_AllReduce_Sum_bf16_RING_LL",
        "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize2x1x1",
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEEEEviT0_T1_",
    ],
)
def test_metrics_and_errors_are_kept(line):
    assert excerpt(line) == line


def test_a_long_line_is_cut_around_the_key_that_matters():
    line = "step:7 - " + "other/metric:0.125 - " * 50 + "critic/score/mean:0.02 - tail:1"
    assert excerpt(line, "critic/score/mean").startswith("step:7")
    assert "critic/score/mean:0.02" in excerpt(line, "critic/score/mean")


@given(st.text(max_size=600))
def test_any_text_becomes_one_short_harmless_line(text):
    cleaned = excerpt(text)
    assert len(cleaned.encode().decode()) <= EXCERPT_WIDTH
    assert not set(cleaned) & set("\n\r\x1b\0")


def test_a_secret_before_a_key_is_no_part_of_that_key(runvitals, tmp_path):
    line = "step {0} loss 2.{0} DB_PASS=48151623 OPENAI_KEY=zork77x tokens/s 3{0}\n"
    (tmp_path / "a.log").write_text("".join(map(line.format, range(1, 30))))
    done = subprocess.run([runvitals, "scan", "--explain", tmp_path], capture_output=True)
    assert b"feeds throughput" in done.stdout
    assert b"zork" not in done.stdout
    assert b"48151623" not in done.stdout.replace(b",", b"")


def test_no_token_leaves_the_process(runvitals, tmp_path):
    """Not from an error, a key, a checkpoint, a label or the name of a run."""
    for name in (KEY, KEY[::-1]):
        (tmp_path / f"logs/gsk_{name}").mkdir(parents=True)
    lines = [f"step {n} loss 2.{99 - n} gsk_{KEY} acc 0.{n} x{HEX}: {n}\n" for n in range(1, 30)]
    lines += [f"Saving checkpoint to https://example.org/{HEX}/checkpoint-29\n"]
    lines += ["Traceback (most recent call last):\n", f"OSError: url: /ping/{HEX} gsk_{KEY}\n"]
    (tmp_path / "a.log").write_text("".join(lines) + "srun: error: n1: Exited with exit code 1\n")
    for folder in (tmp_path / "logs").iterdir():
        (folder / "train.log").write_text("".join(lines[:5]))
    arguments = "a.log", "logs", "--label", f"ping=example.org/{HEX}"
    with Slack() as slack, Watch(runvitals, tmp_path, *arguments, "--slack", slack.url) as daemon:
        shown = daemon.start().wait(slack.texts)
        daemon.wait(lambda: daemon.output.count("read as") == len(daemon.runs()) == 3)
        routes = "/", "/metrics", "/run?name=a", "/api/v1/runs?name=a", "/api/v1/incidents"
        shown += [daemon.get(route).raise_for_status().text for route in routes]
        shown += [daemon.output, json.dumps(list(daemon.runs()))]
    scan = [runvitals, "scan", "a.log", "--explain", "--html", "report.html"]
    shown += [subprocess.run(scan, cwd=tmp_path, capture_output=True, text=True).stdout]
    for text in [*shown, (tmp_path / "report.html").read_text()]:
        assert text
        assert KEY[4:12] not in text
        assert HEX[4:12] not in text
