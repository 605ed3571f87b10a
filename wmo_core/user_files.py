"""Import a user's own Python file, with the modules that lie beside it."""

import sys
import threading
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from wmo_core.errors import UsageError
from wmo_core.files import decode, encoding_of

_lock = threading.RLock()
_folder_of: dict[str, str] = {}  # each module that was imported here, and the folder that holds it
_added_to_path: set[str] = set()


def import_file(place: str) -> ModuleType:
    """Run the file itself, not a cached copy, and leave no `__pycache__` for it. It runs once."""
    path = Path(place).expanduser().resolve()
    name, folder = f"wmo_file_{abs(hash(path))}", str(path.parent)
    with _lock:
        if name in sys.modules:
            return sys.modules[name]
        if not path.is_file():
            raise UsageError(f"there is no file {place}. Check the path.")
        _make_way_for(folder)
        imported_before = set(sys.modules)
        try:
            return _run(name, path, place)
        finally:
            for new in set(sys.modules) - imported_before:
                if new == name or _lies_in(folder, new):
                    _folder_of[new] = folder


def forget_files() -> None:
    """Have each file and its neighbours read afresh at their next use, as a new process would."""
    with _lock:
        for name in _folder_of:
            sys.modules.pop(name, None)
        _folder_of.clear()
        invalidate_caches()


def _run(name: str, path: Path, place: str) -> ModuleType:
    data = path.read_bytes()
    # Python reads UTF-8 bytes itself, and then obeys a `coding:` line.
    source = data if encoding_of(data) == "utf-8-sig" else decode(data, place)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _make_way_for(folder: str) -> None:
    """Let a file's `import rules` find its own neighbour, and not that of another folder's file.

    The other file keeps the module that it has imported. Installed packages still come first.
    """
    if folder not in sys.path:
        _added_to_path.add(folder)
        sys.path.append(folder)
    for other in sorted(_added_to_path - {folder}):
        if other in sys.path:
            sys.path.remove(other)
            sys.path.append(other)
    for name, home in list(_folder_of.items()):
        if home != folder and PathFinder.find_spec(name.partition(".")[0], [folder]):
            sys.modules.pop(name, None)
            del _folder_of[name]


def _lies_in(folder: str, module_name: str) -> bool:
    """Whether it is a module or package directly in the folder, as one in its `.venv` is not."""
    top = module_name.partition(".")[0]
    spec = getattr(sys.modules.get(top), "__spec__", None)  # some modules are made by hand
    if spec is None:
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    return any(str(Path(one).parent) == folder for one in places)
