"""A user's own function, named on the command line as module:function or path/to/file.py:function."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from abstraction import InputError, Scheme, TransferMethod
from abstraction.runtime import unknown
from domains.specs import split_spec

_INSTANCES = (Scheme, TransferMethod)


def users_function(spec: str) -> Callable[[Any], Any]:
    """Returns the function of one argument that `spec` names, imported from the working folder. It can be pickled.

    Options after the name, as in "my_tasks:make,size=5", are passed to it as keywords.
    """
    found = _named(spec)
    if not callable(found.imported()):
        raise InputError(f"{found.function} is a {type(found.imported()).__name__}; name a function.")
    signature = inspect.signature(found.imported())
    try:
        signature.bind(None, **found.options)
    except TypeError as error:
        raise InputError(
            f"{found.function}{signature} cannot take one argument and the options given: {error}."
        ) from None
    return found


def users_object(spec: str) -> Any:
    """Returns the scheme or method that `spec` names: a function, an instance, or one made with the options."""
    found = _named(spec)
    if isinstance(found.imported(), _INSTANCES):
        return found.imported()
    return found() if isinstance(found.imported(), type) else found


def _named(spec: str) -> "_UsersFunction":
    name, options = split_spec(spec)
    module, _, function = name.rpartition(":")
    path = Path(module).expanduser()
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path(), module)
    if not module or module.startswith(".") or not function.isidentifier():
        raise InputError(f"{spec!r} names no function; give module:function or path/to/file.py:function.")
    found = _UsersFunction(folder.resolve(), module, function, options)
    try:
        if options:
            inspect.signature(found.imported()).bind_partial(**options)
    except TypeError as error:
        raise InputError(f"{function} cannot take the options given: {error}.") from None
    return found


@dataclass(frozen=True, repr=False)
class _UsersFunction:
    """Holds names, so that a worker process with another working folder finds the function too."""

    folder: Path
    module: str
    function: str
    options: dict[str, Any]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        with self._naming_clashes():
            return self.imported()(*arguments, **self.options | options)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(partial(self.imported(), **self.options))

    @property
    def __name__(self) -> str:
        return f"{self.module}:{self.function}" + "".join(f",{key}={value}" for key, value in self.options.items())

    def __repr__(self) -> str:
        return f"users_function({self.__name__!r})"

    def described_by(self) -> tuple[str, Path]:
        """What a study records of the function: its name, and the file that holds it."""
        self.imported()
        return self.__name__, Path(sys.modules[self.module].__file__ or "")

    def imported(self) -> Callable[..., Any]:
        try:
            with self._naming_clashes(), _searched_first(self.folder):
                module = importlib.import_module(self.module)
        except (ImportError, SyntaxError) as error:
            raise InputError(
                f"Importing {self.module!r} from {self.folder} failed: {error}. Check its name and the working folder."
            ) from None
        own_file, file = self.folder / f"{self.module}.py", getattr(module, "__file__", None) or self.module
        if own_file.exists() and Path(file).resolve() != own_file.resolve():
            raise InputError(f"Another module is already called {self.module!r}; give {own_file} another name.")
        function: Callable[..., Any] | None = getattr(module, self.function, None)
        if function is None or not (callable(function) or isinstance(function, _INSTANCES)):
            own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
            raise unknown(f"function of {file}", self.function, own)
        return function

    @contextmanager
    def _naming_clashes(self) -> Iterator[None]:
        """The user's code gets our package where it may mean a module of its own with the same name."""
        try:
            yield
        except (ImportError, AttributeError) as error:
            for name in ("abstraction", "domains", "gata", "softhom"):
                own = [
                    file for file in (self.folder / f"{name}.py", self.folder / name / "__init__.py") if file.exists()
                ]
                if own and f"'{name}" in str(error) and self.folder != Path(__file__).resolve().parents[1]:
                    raise InputError(
                        f"{own[0]} has the name of a package of mdp-transfer, so {error}; give yours another name."
                    ) from None
            raise


@contextmanager
def _searched_first(folder: Path) -> Iterator[None]:
    """Afterwards the folder is searched last, so that its files hide no installed package, here or in a worker."""
    if str(folder) in sys.path:
        yield
        return
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.path.append(str(folder))
