"""The `command` proposer's checkout has the linked paths, and they lead to its own code."""

import sys
import venv
from pathlib import Path

from repositories import committed
from wmo_core import Candidates, Context, Evidence, Proposer


def propose(command, *links, withheld=()):
    context, here = Context(), Path.cwd().resolve()
    parent = context.service(Candidates).get("HEAD", here)
    evidence = Evidence(links={path: here / path for path in links}, withheld=withheld)
    return context.create(Proposer, f"command:{command}").propose(parent, evidence)


def test_a_linked_environment_imports_the_checkout_and_is_no_part_of_the_proposal():
    committed({"src/size.py": "SIZE = 1\n", ".gitignore": ".venv/\n"})
    venv.create(".venv", symlinks=True)
    packages = Path(".venv/lib/python{}.{}/site-packages".format(*sys.version_info))
    (packages / "size.pth").write_text(f"{Path('src').resolve()}\n")
    edit = "echo 'SIZE = 22' > src/size.py; .venv/bin/python -Bc 'import size; print(size.SIZE)'"
    made = propose(edit, ".venv")

    assert (made.hypothesis, made.changes) == ("22", {"src/size.py": "SIZE = 22\n"})
    assert (packages / "size.pth").exists()


def test_a_package_of_an_npm_workspace_is_the_checkouts_own():
    committed({"packages/size/index.js": "1"})
    Path("node_modules/@shop").mkdir(parents=True)
    Path("node_modules/@shop/size").symlink_to("../../packages/size")
    Path("node_modules/other").write_text("3")
    read = "cat node_modules/@shop/size/index.js node_modules/other"
    made = propose(f"printf 2 > packages/size/index.js; {read}", "node_modules")

    assert (made.hypothesis, made.changes) == ("23", {"packages/size/index.js": "2"})
    assert Path("node_modules/other").exists()


def test_a_withheld_file_is_not_in_the_checkout_and_is_not_deleted():
    committed({"a.py": "", "tasks.jsonl": "{}"})
    made = propose("echo 1 > a.py; echo *", withheld=["tasks.jsonl"])

    assert (made.hypothesis, made.changes) == ("a.py", {"a.py": "1\n"})
