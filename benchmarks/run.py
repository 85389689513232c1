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
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).resolve().parent
PROGRAMS = Path(sys.executable).parent
TFINSPECT = PROGRAMS / "tfinspect"
CACHE = Path("cache", "tfinspect")  # in the models' folder


def wall_time(command: list[str], status: int = 0) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if done.returncode != status:
        raise subprocess.CalledProcessError(done.returncode, command)
    return time.perf_counter() - start


def reported_time(command: list[str]) -> float:
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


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
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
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
    timer: Callable[[list[str]], float] | None = None  # for what is not the time of the whole process
    forgets: str | None = None  # the kind of entry that is taken out of the cache before each run
    status: int = 0
    is_repeat: bool = False  # an untimed run comes before each, as the other jobs may have emptied the cache

    def seconds(self) -> float:
        self._prepare()
        return self.timer(self.command) if self.timer else wall_time(self.command, self.status)

    def memory(self) -> str:
        self._prepare()
        return "" if self.timer else f"{peak_megabytes(self.command):,.0f} MB"

    def _prepare(self) -> None:
        if self.is_repeat:
            wall_time(self.command, self.status)
        for entry in CACHE.glob(f"{self.forgets}-*") if self.forgets else ():
            entry.unlink()


def ours(label: str, line: str, timer: Callable[[list[str]], float] | None = None) -> Job:
    return Job(label, [str(TFINSPECT), *line.split()], timer)


def unseen(label: str, line: str) -> Job:
    return ours(f"{label}, never seen", line)._replace(forgets="shapes")


def repeated(label: str, line: str) -> Job:
    return ours(f"{label}, the same again", line)._replace(is_repeat=True)


def peer(line: str, label: str = "the script", timer: Callable[[list[str]], float] | None = None) -> Job:
    return Job(label, [sys.executable, str(HERE / "peers.py"), *line.split()], timer)


def explorer(label: str, line: str) -> Job:
    return Job(label, [sys.executable, str(HERE / "explorer.py"), *line.split()], reported_time)


def saved_model_cli(line: str) -> Job:
    options = "--dir resnet --tag_set serve --signature_def serving_default"
    return Job(
        f"`saved_model_cli {line.split()[0]}`", [str(PROGRAMS / "saved_model_cli"), *f"{line} {options}".split()]
    )


class Round(NamedTuple):
    """Jobs that take turns with the one that they are held against."""

    jobs: list[Job]
    against: Job | None = None


def reading() -> list[Round]:
    listing = ours("`ls`, frozen ResNet-50", "ls resnet.pb")
    first_ever = ours("`ls`, frozen ResNet-50, empty cache", "ls resnet.pb")._replace(forgets="definitions")
    oversized = {
        "over 2 GiB, gzipped": "too_large.pb.gz",
        "over 2,000,000 ops": "too_many.pb",
        "the same as text": "too_many.pbtxt",
        "the same as gzipped text": "too_many.pbtxt.gz",
    }
    tensorboard = Round([listing], peer("names resnet.pb", "names through `tensorboard.compat.proto`"))
    return [
        Round([ours("`io`, ResNet-50 SavedModel", "io resnet")], saved_model_cli("show")),
        Round([listing, first_ever], peer("ls resnet.pb")),
        *([tensorboard] if importlib.util.find_spec("tensorboard") else []),
        Round([ours("`ls`, 1 GB frozen graph", "ls resnet_1gb.pb"), ours("`ls`, 2.4 GB of variables", "ls huge")]),
        Round(
            [ours("`ls`, 20 MB text graph", "ls text_20mb.pbtxt")],
            peer("parse_text text_20mb.pbtxt", "`text_format.Parse` alone", reported_time),
        ),
        Round(
            [ours("`ls -l`, ResNet-50 `.tflite`", "ls -l resnet.tflite")], peer("analyze resnet.tflite", "`Analyzer`")
        ),
        Round(
            [ours("`ls -l`, ResNet-50 `.tflite`", "ls -l resnet.tflite")],
            peer("litert_ls resnet.tflite", "a script on LiteRT alone"),
        ),
        Round([ours(f"refusing {what}", f"ls {path}")._replace(status=3) for what, path in oversized.items()]),
    ]


def shapes() -> list[Round]:
    again = ("ls -l resnet.pb", "show resnet.pb Identity", "shapes resnet.pb", "summary resnet.pb", "draw resnet.pb")
    return [
        Round(
            [
                unseen("`ls -l`, frozen ResNet-50", "ls -l resnet.pb"),
                *(repeated(f"`{line.partition(' resnet')[0]}`", line) for line in again),
            ],
            peer("ls_long resnet.pb"),
        ),
        Round([unseen("`summary`, ResNet-50 SavedModel", "summary resnet")], unseen("`ls -l`", "ls -l resnet")),
        Round([unseen("`ls -l`, 100,000 ops", "ls -l chain_100000.pb")], peer("ls_long chain_100000.pb")),
    ]


def running() -> list[Round]:
    saved = ours("`eval`, ResNet-50 SavedModel", "eval resnet -f x=@x.npy")
    return [
        Round([saved], saved_model_cli("run --inputs x=x.npy")),
        Round([ours("`eval`, frozen ResNet-50", "eval resnet.pb -f x=@x.npy")], peer("run resnet.pb x.npy")),
        Round(
            [ours("`eval`, ResNet-50 `.keras`, again", "eval resnet.keras -f x=@x.npy")],
            peer("predict resnet.keras x.npy", "a script that loads and predicts"),
        ),
        Round(
            [ours("`eval`, a small `.tflite`", "eval small.tflite -f x=@x96.npy")],
            peer("litert small.tflite x96.npy", "a script on LiteRT alone"),
        ),
        Round(
            [ours("`eval`, a small `.onnx`", "eval small.onnx -f x=@x96.npy")],
            peer("onnx small.onnx x96.npy", "a script on onnxruntime"),
        ),
        Round(
            [ours("`score`, 5,000 JPEGs", "score small --data pictures")],
            peer("score small pictures", "a script on `image_dataset_from_directory`"),
        ),
        Round([ours("`eval`, 2.4 GB of variables", "eval huge -f ids=[1,2]")]),
        Round(
            [
                ours("a repeated `eval` in the REPL", "repl resnet.pb", repeat_time),
                peer("profiled resnet.pb x.npy", "a run, as `profile` reports it", reported_time),
            ],
            peer("warm resnet.pb x.npy", "a warm `Session.run`", reported_time),
        ),
        Round([ours("`trace`, ResNet-50 SavedModel", "trace resnet -f x=@x.npy")], saved._replace(label="`eval`")),
        Round(
            [ours("`trace`, 100,000 ops", "trace chain_100000.pb --fill ones")],
            ours("the same, 10,000 ops", "trace chain_10000.pb --fill ones"),
        ),
    ]


def large() -> list[Round]:
    weights = {
        "1 GB of constants": ("resnet_1gb.pb", "resnet_1gb.pb", 1),  # its widened kernels do not fit their biases
        "1 GB of variables": ("variables_1gb", "variables_1gb/variables/variables.data-00000-of-00001", 0),
    }
    return [
        *(
            Round(
                [
                    ours(f"`weights --stats`, {what}", f"weights {model} --stats"),
                    unseen("`check`", f"check {model}")._replace(status=status),
                    repeated("`check`", f"check {model}")._replace(status=status),
                ],
                peer(f"numpy_pass {data}", "one numpy pass"),
            )
            for what, (model, data, status) in weights.items()
        ),
        *(
            Round(
                [
                    ours(
                        f"`diff --values`, ResNet-50 at batch {size}",
                        f"diff resnet.pb resnet_changed.pb --values -f x=@x{size}.npy",
                    )._replace(status=1)
                ],
                ours("one `eval`", f"eval resnet.pb -f x=@x{size}.npy"),
            )
            for size in (8, 32)
        ),
        Round(
            [ours("`extract`, ResNet-50 SavedModel", "extract resnet -o out.pb")],
            peer("freeze resnet out.pb", "`convert_variables_to_constants_v2`"),
        ),
        Round([Job("`extract`, 2.4 GB of variables", ["sh", "-c", f"rm -rf out; {TFINSPECT} extract huge -o out"])]),
    ]


def exploring() -> list[Round]:
    jobs = [
        explorer("ResNet-50: the first screen", "start resnet"),
        explorer("100,000 ops: a key", "key chain_100000.pb"),
        explorer("100,000 ops: the slowest of four searches", "search chain_100000.pb"),
    ]
    return [Round(jobs)]


TABLES = {table.__name__: table for table in (reading, shapes, running, large, exploring)}


def rows(round: Round, times: int) -> Iterator[str]:
    jobs = [*round.jobs, *filter(None, [round.against])]
    memory = [job.memory() for job in jobs]
    medians = [
        statistics.median(each) for each in zip(*([j.seconds() for j in jobs] for _ in range(times)), strict=True)
    ]
    cells = [[job.label, f"{s:.3g} s", peak] for job, s, peak in zip(jobs, medians, memory, strict=True)]
    for number in range(len(round.jobs)):
        ratio = medians[-1] / medians[number]
        verdict = f"{ratio:.1f}× faster" if ratio >= 1 else f"{1 / ratio:.2f}× the time"
        against = ["the same", "", ""] if number else cells[-1]
        yield "| " + " | ".join(cells[number] + ([*against, verdict] if round.against else [""] * 4)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=TABLES, help="only this table")
    parser.add_argument("--only", default="", help="only the rounds with a row whose first cell holds this text")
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
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1", XDG_CACHE_HOME=str(CACHE.parent.resolve()))
    for line in ("ls resnet.pb", "io resnet.keras"):  # fills the cache
        ours("", line).seconds()
    for name in [args.table] if args.table else TABLES:
        print(f"\n{name}\n\n| Work | Time | Memory | Against | Its time | Its memory | Ratio |")
        print("|---|--:|--:|---|--:|--:|--:|")
        for round in TABLES[name]():
            if any(args.only in job.label for job in round.jobs):
                print(*rows(round, args.rounds), sep="\n", flush=True)


if __name__ == "__main__":
    main()
