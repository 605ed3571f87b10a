"""Real editable installs, by pip and by uv, serve the candidate and stay as the user left them."""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from uv import find_uv_bin

from repositories import committed, write

# A build backend that needs no download. Like setuptools, it installs a src layout as a .pth
# file, and a flat one as an import hook.
BACKEND = '''
import os, zipfile

HOOK = """
import importlib.util, sys
MAPPING = {'shop': %r}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""

def build_editable(folder, config_settings=None, metadata_directory=None):
    if os.path.isdir("src"):
        return wheel(folder, {"shop.pth": os.path.abspath("src") + "\\n"})
    hook = HOOK % os.path.abspath("shop")
    return wheel(folder, {"shop.pth": "import __editable___shop\\n", "__editable___shop.py": hook})

def build_wheel(folder, config_settings=None, metadata_directory=None):
    names = ["shop/__init__.py", "shop/cart.py"]
    return wheel(folder, {name: open("src/" + name).read() for name in names})

def wheel(folder, files):
    info = "shop-1.dist-info/"
    files[info + "METADATA"] = "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n"
    files[info + "WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[info + "entry_points.txt"] = "[console_scripts]\\nshop-test = shop.cart:verify\\n"
    files[info + "RECORD"] = "".join(name + ",,\\n" for name in [*files, info + "RECORD"])
    with zipfile.ZipFile(folder + "/shop-1-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return "shop-1-py3-none-any.whl"
'''
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
CART = "SPEED, ANSWER = {}, {!r}\ndef verify():\n    assert ANSWER == 'right'\n"
OFFLINE = "--quiet --no-index --no-deps --no-build-isolation --no-cache"
UV = f'"$UV_PROGRAM" pip install {OFFLINE}'
PIP = f"python -m pip install --disable-pip-version-check {OFFLINE}"


class Shop:
    """A repository, and a virtual environment beside it or in it."""

    def __init__(self, monkeypatch, layout="src/", home="../env"):
        self.cart = f"{layout}shop/cart.py"
        files = {
            ".gitignore": ".venv\n_version.py\n__pycache__\n",
            "pyproject.toml": PYPROJECT,
            "backend.py": BACKEND,
            f"{layout}shop/__init__.py": "",
            self.cart: CART.format(1, "right"),
            "tools/bench.py": "from shop import cart\nprint('{\"score\": %d}' % cart.SPEED)",
            "tools/gate.py": "from shop import cart\ncart.verify()",
        }
        self.root = committed(files, "shop")
        monkeypatch.chdir(self.root)
        monkeypatch.delenv("VIRTUAL_ENV", raising=False)
        monkeypatch.setenv("UV_PROGRAM", find_uv_bin())
        self._monkeypatch = monkeypatch
        self.home = Path(home).resolve()
        venv.create(self.home, symlinks=True)
        [self.site] = self.home.glob("lib/python*/site-packages")

    def active(self):
        return {"VIRTUAL_ENV": str(self.home), "PATH": f"{self.home}/bin:{os.environ['PATH']}"}

    def activate(self):
        for name, value in self.active().items():
            self._monkeypatch.setenv(name, value)

    def install(self, installer=UV, what="-e ."):
        if installer == PIP:
            self.lend_pip()
        subprocess.run(
            f"{installer} {what}", shell=True, env=os.environ | self.active(), check=True
        )

    def lend_pip(self):
        pip = pytest.importorskip("pip")
        (self.home.with_name("lent") / "pip").parent.mkdir()
        (self.home.with_name("lent") / "pip").symlink_to(Path(pip.__file__).parent)
        (self.site / "lent.pth").write_text(f"{self.home.with_name('lent')}\n")

    def installed(self):
        files = [file for file in self.home.rglob("*") if file.is_file() and not file.is_symlink()]
        return {file: file.read_bytes() for file in files if file.suffix != ".pyc"}

    def flags(self, python="python", gate=None):
        commands = ["--benchmark", f"{python} tools/bench.py"]
        return ["--target", self.cart, *commands, "--gate", gate or f"{python} tools/gate.py"]

    def propose(self, wmo, answer, *flags):
        """The working tree stays right and slow, while the candidate is fast."""
        edit = f"printf %s {shlex.quote(CART.format(9, answer))} > {self.cart}"
        search = ["--proposer", f"command:{edit}", "--max-candidates", "1", "--deterministic"]
        return wmo("optimize", "repo", *search, "--json", *flags)

    def try_out(self, wmo, *flags):
        write({self.cart: CART.format(9, "right")})
        return wmo("try", "-m", "Faster", "--json", *flags)


def assert_a_gate_caught_it(ran):
    assert not ran.json["improved"]
    assert "the gate" in ran.json["candidates"][1]["reason"]
    assert "AssertionError" in ran.json["candidates"][1]["reason"]


@pytest.mark.parametrize(("installer", "layout"), [(PIP, "src/"), (UV, "")], ids=["pip", "uv"])
def test_an_active_environment_serves_the_candidate(wmo, monkeypatch, installer, layout):
    shop = Shop(monkeypatch, layout)
    shop.install(installer)
    shop.activate()
    # A PYTHONPATH of the command's own must not bring the working tree back.
    assert_a_gate_caught_it(shop.propose(wmo, "WRONG", *shop.flags(gate="PYTHONPATH= shop-test")))
    run = shop.try_out(wmo, *shop.flags(), "--deterministic").json
    assert run["improved"] and (run["baseline"]["score"], run["champion"]["score"]) == (1, 9)


@pytest.mark.parametrize("way", ["linked", "whole path", "in a script", "PYTHONPATH"])
def test_a_pre_gate_tests_the_candidate_however_python_is_found(wmo, monkeypatch, way):
    shop = Shop(monkeypatch, "" if way == "in a script" else "src/", home=".venv")
    python, more = f"{shop.home}/bin/python", []
    if way == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", f"{shop.root}/src:{os.environ['PYTHONPATH']}")
    else:
        shop.install()
    if way == "linked":
        python, more = ".venv/bin/python -I", ["--link", ".venv"]
    if way == "in a script":
        write({"../python.sh": f'exec {python} "$@"'})
        python = f"sh {shop.root.parent}/python.sh"
    flags = [flag.replace("--gate", "--pre-gate") for flag in shop.flags(python)]
    assert_a_gate_caught_it(shop.propose(wmo, "WRONG", *flags, *more))


@pytest.mark.parametrize("installer", [PIP, UV], ids=["pip", "uv"])
def test_an_installing_set_up_is_paid_for_once_and_changes_nothing_of_the_users(
    wmo, monkeypatch, tmp_path, installer
):
    shop = Shop(monkeypatch)
    shop.install()
    if installer == PIP:
        shop.lend_pip()
    shop.activate()
    before = shop.installed()
    setup = f"{installer} -e . && echo >> {tmp_path}/set-ups"
    run = shop.try_out(wmo, *shop.flags(), "--setup", setup, "--deterministic").json
    assert run["improved"] and shop.installed() == before
    # The baseline's, the candidate's, and one for breaking the target.
    assert (tmp_path / "set-ups").read_text() == "\n" * 3


def test_a_set_up_that_finds_the_users_environment_itself_is_undone(wmo, monkeypatch):
    shop = Shop(monkeypatch)
    shop.install()
    shop.activate()
    before = shop.installed()
    monkeypatch.setenv("MINE", str(shop.home))
    ran = wmo("check", *shop.flags(), "--setup", f'{UV} --python "$MINE/bin/python" -e .')
    assert ran.status == 2 and "installed a checkout into your own" in ran.err
    assert shop.installed() == before


def test_a_python_with_no_virtual_environment_takes_no_install(wmo, monkeypatch, tmp_path):
    shop = Shop(monkeypatch)
    (tmp_path / "bin").mkdir()
    for name in ("python", "python3"):
        (tmp_path / "bin" / name).symlink_to(Path(sys.executable).resolve())
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    # So that a fault of wmo's cannot reach this machine's own Python.
    private = "python -c 'import sys; assert sys.prefix != sys.base_prefix'"
    setup = f"{private} && {UV} --python $(command -v python) -e ."
    assert wmo("check", *shop.flags(), "--setup", setup, "--runs", 1, "--json").json["score"] == 1


def test_a_gate_on_a_plain_install_is_refused_until_the_set_up_installs(wmo, monkeypatch):
    shop = Shop(monkeypatch)
    shop.install(what=".")
    shop.activate()
    flags = [*shop.flags(gate="shop-test"), "--benchmark", "PYTHONPATH=src python tools/bench.py"]
    ran = shop.propose(wmo, "WRONG", *flags)
    assert ran.status == 2 and "The gate `shop-test` tests another copy" in ran.err
    assert "site-packages/shop/cart.py" in ran.err
    assert_a_gate_caught_it(shop.propose(wmo, "WRONG", *flags, "--setup", f"{UV} ."))


def test_a_generated_version_file_comes_with_an_install_and_is_named_without(wmo, monkeypatch):
    shop = Shop(monkeypatch)
    committed({"src/shop/__init__.py": "from shop._version import VERSION"})
    write({"src/shop/_version.py": "VERSION = 1", ".agents/notes": ""})
    shop.activate()
    flags = [*shop.flags("PYTHONPATH=src python"), "--runs", 1]
    ran = wmo("check", *flags)
    assert "No module named 'shop._version'" in ran.err
    assert "--link src/shop/_version.py," in ran.err and "--link .agents" not in ran.err
    assert wmo("check", *flags, "--link", "src/shop/_version.py").status == 0
    shop.install()
    assert wmo("check", *shop.flags(), "--runs", 1).status == 0


def test_an_environment_on_another_file_system_is_kept_safe_too(wmo, monkeypatch):
    def refuse(*_):
        raise OSError("Invalid cross-device link")

    shop = Shop(monkeypatch, "", home=".venv")
    shop.install()
    before = shop.installed()
    monkeypatch.setattr(os, "link", refuse)
    gate = f"{UV} --python .venv -e . && .venv/bin/shop-test"  # as `uv run` would
    flags = [*shop.flags(".venv/bin/python", gate), "--link", ".venv"]
    assert_a_gate_caught_it(shop.propose(wmo, "WRONG", *flags))
    assert shop.installed() == before
