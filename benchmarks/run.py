"""Time tfinspect against what users run today, and print a Markdown table.

Each figure is the median over whole processes, run in turns. Memory is the sum of the peaks of a command's
processes, the engine's included, from one more run that is not timed. It reads /proc, so it needs Linux.
"""

import argparse
import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).resolve().parent
PROGRAMS = Path(sys.executable).parent
TFINSPECT = PROGRAMS / "tfinspect"
ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}


def wall_time(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT, check=True)
    return time.perf_counter() - start


def reported_time(command: list[str]) -> float:
    return float(subprocess.run(command, capture_output=True, env=ENVIRONMENT, check=True).stdout)


def cold_time(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return wall_time(["env", f"XDG_CACHE_HOME={cache}", *command])


def repeat_time(command: list[str]) -> float:
    """From typing `eval` in a REPL that has run it before, to the end of its output."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as repl:
        assert repl.stdin and repl.stdout
        repl.stdin.write(b"feed x=@x.npy\n")
        times = []
        for _ in range(31):
            start = time.perf_counter()
            repl.stdin.write(b"eval Identity\n")
            repl.stdin.flush()
            if not repl.stdout.readline():
                raise RuntimeError("the REPL ended early")
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def peak_megabytes(command: list[str]) -> float:
    peaks: dict[int, int] = {}
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT)
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            for each in (process, *process.children(recursive=True)):
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text()):
                    peaks[each.pid] = int(peak[1])
        time.sleep(0.003)
    return sum(peaks.values()) * 1024 / 1e6


class Job(NamedTuple):
    label: str
    command: list[str]
    timer: Callable[[list[str]], float] = wall_time


def ours(label: str, line: str, timer: Callable[[list[str]], float] = wall_time) -> Job:
    return Job(label, [str(TFINSPECT), *line.split()], timer)


def peer(line: str, label: str = "the script", timer: Callable[[list[str]], float] = wall_time) -> Job:
    return Job(label, [sys.executable, str(HERE / "peers.py"), *line.split()], timer)


def explorer(label: str, line: str) -> Job:
    return Job(label, [sys.executable, str(HERE / "explorer.py"), *line.split()], reported_time)


def saved_model_cli(line: str) -> Job:
    options = "--dir resnet --tag_set serve --signature_def serving_default"
    return Job(
        f"`saved_model_cli {line.split()[0]}`", [str(PROGRAMS / "saved_model_cli"), *f"{line} {options}".split()]
    )


def pairs() -> list[tuple[Job, Job | None]]:
    listing = ours("`ls`, frozen ResNet-50", "ls resnet.pb")
    evaluation = ours("`eval`, ResNet-50 SavedModel", "eval resnet -f x=@x.npy")
    frozen = ours("`eval`, frozen ResNet-50", "eval resnet.pb -f x=@x.npy")
    long_chain = ours("`ls -l`, 100,000 ops", "ls -l chain_100000.pb")
    has_tensorboard = importlib.util.find_spec("tensorboard") is not None
    return [
        (ours("`io`, ResNet-50 SavedModel", "io resnet"), saved_model_cli("show")),
        (listing, peer("ls resnet.pb")),
        (ours("`ls -l`, frozen ResNet-50", "ls -l resnet.pb"), peer("ls_long resnet.pb")),
        (evaluation, saved_model_cli("run --inputs x=x.npy")),
        (frozen, peer("run resnet.pb x.npy")),
        (
            ours("`eval`, ResNet-50 `.keras`, again", "eval resnet.keras -f x=@x.npy"),
            peer("predict resnet.keras x.npy", "a script that loads and predicts"),
        ),
        (ours("`ls -l`, ResNet-50 `.tflite`", "ls -l resnet.tflite"), peer("analyze resnet.tflite", "`Analyzer`")),
        (long_chain, peer("ls_long chain_100000.pb")),
        (long_chain, ours("the same, 10,000 ops", "ls -l chain_10000.pb")),
        (ours("`summary`, ResNet-50 SavedModel", "summary resnet"), ours("`ls -l`", "ls -l resnet")),
        (ours("`ls`, 1 GB frozen graph", "ls resnet_1gb.pb"), listing),
        (
            ours("`ls`, 20 MB text graph", "ls text_20mb.pbtxt"),
            peer("parse_text text_20mb.pbtxt", "`text_format.Parse` alone", reported_time),
        ),
        (
            ours("a repeated `eval` in the REPL", "repl resnet.pb", repeat_time),
            peer("warm resnet.pb x.npy", "a warm `Session.run`", reported_time),
        ),
        (ours("`trace`, ResNet-50 SavedModel", "trace resnet -f x=@x.npy"), evaluation),
        (ours("`trace`, frozen ResNet-50", "trace resnet.pb -f x=@x.npy"), frozen),
        (ours("`ls`, frozen ResNet-50, empty cache", "ls resnet.pb", cold_time), peer("ls resnet.pb")),
        (listing, peer("names resnet.pb", "names through `tensorboard.compat.proto`") if has_tensorboard else None),
        (
            ours("`extract`, ResNet-50 SavedModel", "extract resnet -o out.pb"),
            peer("freeze resnet out.pb", "`convert_variables_to_constants_v2`"),
        ),
        (Job("`extract`, 2.4 GB of variables", ["sh", "-c", f"rm -rf out; {TFINSPECT} extract huge -o out"]), None),
        (explorer("`explore`, ResNet-50: the first screen", "start resnet"), None),
        (explorer("`explore`, 100,000 ops: a key", "key chain_100000.pb"), None),
        (explorer("`explore`, 100,000 ops: the slowest of four searches", "search chain_100000.pb"), None),
        (ours("`ls`, 2.4 GB of variables", "ls huge"), None),
        (ours("`weights --stats`, 2.4 GB of variables", "weights huge --stats"), None),
        (ours("`eval`, 2.4 GB of variables", "eval huge -f ids=[1,2]"), None),
    ]


def row(first: Job, second: Job | None, rounds: int) -> str:
    jobs = [first, second] if second else [first]
    memory = [f"{peak_megabytes(job.command):,.0f} MB" if job.timer is wall_time else "" for job in jobs]
    turns = [[job.timer(job.command) for job in jobs] for _ in range(rounds)]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    cells = [
        cell for job, s, peak in zip(jobs, medians, memory, strict=True) for cell in (job.label, f"{s:.3g} s", peak)
    ]
    if second:
        ratio = medians[1] / medians[0]
        cells.append(f"{ratio:.1f}× faster" if ratio >= 1 else f"{1 / ratio:.2f}× the time")
    return "| " + " | ".join(cells + [""] * (7 - len(cells))) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="only the rows whose first cell holds this text")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--models",
        type=Path,
        default=Path(tempfile.gettempdir(), "tfinspect-benchmark"),
        help="where the models are kept (4 GB)",
    )
    args = parser.parse_args()
    if not (args.models / "done").exists():
        print(f"Building the models in {args.models}", file=sys.stderr)
        wall_time([sys.executable, str(HERE / "models.py"), str(args.models)])
    os.chdir(args.models)
    print("| Work | Time | Memory | Against | Its time | Its memory | Ratio |\n|---|--:|--:|---|--:|--:|--:|")
    for first, second in pairs():
        if args.only in first.label:
            print(row(first, second, args.rounds), flush=True)


if __name__ == "__main__":
    main()
