"""1,000 mixed commands in one REPL, with the time and memory of each 200: python benchmarks/long_repl.py"""

import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil

SAMPLES = Path(__file__).resolve().parent.parent / "sample_graphs"
LINES = (
    *("eval conv1.sum()", "eval dense * {number}", "eval conv2", "ls conv -l", "show dense", "summary"),
    *("trace --by layer", "feed image=random --seed {number}", "let h = conv1.max() + {number}", "weights --stats"),
)


def main() -> None:
    chance, command = random.Random(0), [sys.executable, "-m", "tfinspect", "repl", "digits_keras"]
    repl = subprocess.Popen(command, cwd=SAMPLES, text=True, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    process = psutil.Process(repl.pid)

    def seconds(line: str) -> float:
        assert repl.stdin and repl.stdout
        start = time.perf_counter()
        repl.stdin.write(f"{line.format(number=chance.randrange(10**6))}\npwd\n")
        repl.stdin.flush()
        if "/\n" not in repl.stdout:  # it reads up to the answer of pwd
            raise RuntimeError(f"the REPL ended at: {line}")
        return time.perf_counter() - start

    seconds("feed image=random")
    seconds("eval")
    print("| Commands | Mean time | Memory |\n|---|--:|--:|")
    for first in range(0, 1000, 200):
        times = [seconds(line) for _ in range(200 // len(LINES)) for line in chance.sample(LINES, len(LINES))]
        memory = sum(each.memory_info().rss for each in (process, *process.children()))
        print(f"| {first + 1} to {first + 200:,} | {statistics.mean(times) * 1e3:.0f} ms | {memory / 1e6:.0f} MB |")
    repl.kill()


if __name__ == "__main__":
    main()
