"""Tells the logs in a folder from the weights, settings and code beside them."""

import re
import zlib
from pathlib import Path, PurePath

import webencodings

from monitor.core.naming import SOURCE_SUFFIXES, is_trainer_state
from monitor.parse.decode import encodings
from monitor.parse.formats import tfrecord, wandb_records

NOT_A_LOG = "by its name, it holds weights, settings, code or data"
_ARTEFACT_SUFFIXES = f"""
    {SOURCE_SUFFIXES}
    bin pt pth ckpt safetensors distcp gguf onnx h5 hdf5 pb msgpack npy npz pkl pickle joblib model
    arrow parquet idx index metadata db sqlite sqlite3 db-journal sqlite3-journal db-wal db-shm
    lock pid tmp swp
    nfs zip tar tgz bz2 xz zst 7z whl so o a png jpg jpeg gif svg pdf mp3 mp4 wav webm
    pyc slurm env jinja patch diff tiktoken vocab prof nsys-rep
"""
_ARTEFACT_NAME = re.compile(
    rf"^\.|\.(?:{'|'.join(_ARTEFACT_SUFFIXES.split())})(?:\.gz)?$"
    r"|^(?:readme|license|makefile|dockerfile|requirements.*|merges\.txt|latest.*|last_checkpoint|debug.*\.log)$"
    r"|(?:config|args|params|vocab|tokens|tokenizer|_map|index|results|metadata|summary|info|trace)"
    r"\.(?:json|txt)$"
    r"|(?:prediction|completion|generation|sample)s?[-_.\d]*\.(?:jsonl?|csv|txt)$",
    re.IGNORECASE,
)
_BINARY_START = re.compile(
    rb"PK\x03\x04|\x89PNG|\x89HDF|\x93NUMPY|\x7fELF|%PDF|GGUF|\xff\xd8\xff|\x80[\x02-\x05]|SQLite"
    rb'|PAR1|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|(?s:.{4})\0\0\0\0\{"'
)
_CONTROL = bytes(set(range(1, 32)) - set(b"\a\b\t\n\v\f\r\x1b"))
_CHECKPOINT = re.compile(r"checkpoint-\d+")
_ROTATED = re.compile(r"\.\d{8}-\d{6}(?:\.gz)?$")  # The kubelet's name for a full log.


def might_be_log(name: str) -> bool:
    """By its name alone, so that a file of weights is never even opened."""
    return "tfevents" in name or not (_ARTEFACT_NAME.search(name) or _ROTATED.search(name))


def is_binary(head: bytes) -> bool:
    """Whether a file's first bytes are those of no text."""
    if _BINARY_START.match(head):
        return True
    text = webencodings.decode(head, "utf-8")[0].encode()
    return len(head) >= 64 and len(text) - len(text.translate(None, _CONTROL)) > len(head) / 20


def why_no_log(path: Path, head: bytes) -> str:
    """Empty if a file that was met in a folder is worth reading. `head` is its beginning."""
    if not might_be_log(path.name):
        return NOT_A_LOG
    if head.startswith(encodings.GZIP_MAGIC):
        try:
            head = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, len(head))
        except zlib.error:
            return "damaged gzip"
    if tfrecord.payload_length(head) is not None or head.startswith(wandb_records.MAGIC):
        return ""
    if path.suffix == ".wandb":
        return "it does not begin as a W&B run does"
    if _CHECKPOINT.fullmatch(path.parent.name):
        return "" if is_trainer_state(path.name) else "part of a checkpoint"
    # A job may print its own script first. A script's own name has no suffix, or a language's.
    if head.startswith(b"#!") and path.suffix in ("", ".bash", ".zsh", ".pbs", ".job", ".pl"):
        return "a script"
    return "binary data" if is_binary(head) else ""


def run_file(relative: PurePath) -> PurePath:
    """What a file's run is named after: its folder, if the folder's files continue one another."""
    if is_trainer_state(relative.name):
        folder = relative.parent
        return folder.parent if _CHECKPOINT.fullmatch(folder.name) else folder
    return relative.parent if "tfevents" in relative.name else relative
