"""Run every benchmark in this folder, beside the peers, and print their tables.

`--quick` makes each one smaller. Names, such as `world ingest`, pick some.
"""

import subprocess
import sys
from pathlib import Path

NOT_BENCHMARKS = {"all", "peers", "episodes_peer"}


def main():
    flags = [word for word in sys.argv[1:] if word.startswith("-")]
    known = {p.stem: p for p in Path(__file__).parent.glob("*.py") if p.stem not in NOT_BENCHMARKS}
    names = [word for word in sys.argv[1:] if word not in flags] or sorted(known)
    if unknown := set(names) - set(known):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(sorted(known))}.")
    failed = []
    for name in names:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, known[name], *flags]).returncode:
            failed.append(name)
    sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
