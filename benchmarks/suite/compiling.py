"""How long the README's first program takes to compile, in each way of using the library."""

import re
import resource
import statistics
from pathlib import Path

from suite.markdown import table, times
from suite.pages import ROOT
from suite.runs import output_of
from suite.setup import Blocks, Missing, Setup

EIGEN = Path("/usr/include/eigen3")
COMPILER = ("g++", "-std=c++23", "-O2", "-I", ROOT / "include", "-isystem", EIGEN)
YARDSTICK = "a file that multiplies two Eigen matrices"
EIGEN_PRODUCT = """#include <Eigen/Dense>
#include <iostream>

int main() {
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(64, 64), b = Eigen::MatrixXf::Random(64, 64);
  std::cout << a * b;
}
"""


def user_seconds(*command: object) -> float:
    """CPU time, which other work on the machine disturbs less than it does the clock."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    output_of(*command)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def compile_time(setup: Setup) -> Blocks:
    if not EIGEN.exists():
        raise Missing(EIGEN)

    def written(name: str, text: str) -> Path:
        (setup.scratch / name).write_text(text, "utf-8")
        return setup.scratch / name

    program = re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[0]
    jobs: dict[str, tuple[object, ...]] = {YARDSTICK: (written("eigen.cpp", EIGEN_PRODUCT),)}
    for name in ("tinylm", "generate"):
        header = f"<tinylm/{name}.hpp>"
        source = written(f"{name}.cpp", re.sub(r"<tinylm/.*>", header, program))
        precompiled = written(f"{name}_pch.hpp", f"#include {header}\n")
        output_of(*COMPILER, "-DTINYLM_COMPILED", precompiled, "-o", f"{precompiled}.gch")
        compiled = (source, "-DTINYLM_COMPILED")
        jobs[f"`{header}`"] = (source,)
        jobs[f"`{header}`, `tinylm::compiled`"] = compiled
        jobs[f"`{header}` precompiled, `tinylm::compiled`"] = (*compiled, "-include", precompiled)

    seconds: dict[str, list[float]] = {title: [] for title in jobs}
    for _ in range(setup.rounds):
        for title, arguments in jobs.items():
            seconds[title].append(user_seconds(*COMPILER, "-c", *arguments, "-o", setup.scratch / "out.o"))
    median = {title: statistics.median(each) for title, each in seconds.items()}
    rows = ([title, value, times(value / median[YARDSTICK])] for title, value in median.items())
    return {"compile-time": table(["compiled with `g++ -O2`", "CPU seconds", "against the first"], rows)}
