"""Files to pyRDDLGym's lifted model, with every failure as one line. Nothing is printed or written."""

import io
import re
import threading
from contextlib import redirect_stdout
from functools import cache
from math import prod
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from abstraction import InputError
from abstraction.runtime import Limit, missing_extra
from domains.rddl.sources import read_source

GROUND_FLUENTS = Limit("MDP_TRANSFER_MAX_GROUND_FLUENTS", 10_000_000, "ground fluents")
STATE_FLUENTS = Limit("MDP_TRANSFER_MAX_STATE_FLUENTS", 500_000, "state fluents")

_ONE_AT_A_TIME = threading.Lock()  # The parser is slow to build and keeps state, so threads take turns with it.


def lifted_model(paths: list[Path]) -> Any:
    """The `RDDLLiftedModel` of the one domain and the one instance in these files."""
    blocks = [block for path in paths for block in _parse(path, read_source(path))]
    where = " and ".join(map(str, paths))

    def only(kind: str, name: str | None = None) -> Any:
        found = [block for key, block in blocks if key == kind and name in (None, block.name)]
        if len(found) > 1:
            names = ", ".join(block.name for block in found)
            raise InputError(f"There are several {kind.replace('_', '-')} blocks in {where} ({names}); keep one.")
        if not found and kind != "non_fluents":
            raise InputError(
                f"There is no {kind} block in {where}; "
                'give a whole domain and a whole instance, as in "domain.rddl,instance.rddl".'
            )
        return found[0] if found else None

    domain, instance = only("domain"), only("instance")
    return _checked_model(domain, only("non_fluents", getattr(instance, "non_fluents", None)), instance, where)


def _checked_model(domain: Any, shared: Any, instance: Any, where: str) -> Any:
    from pyRDDLGym.core.compiler.model import RDDLLiftedModel

    for setting in ("horizon", "discount"):
        if not hasattr(instance, setting):
            raise InputError(f"The instance in {where} has no {setting}; add one, as in horizon = 40; discount = 1.0;")
    if (wanted := getattr(instance, "non_fluents", None)) and wanted != getattr(shared, "name", None):
        raise InputError(f"The instance in {where} uses the non-fluents {wanted}, which are not there; add that block.")
    if not isinstance(instance.horizon, int | str):
        raise InputError("A horizon given by terminate-when cannot be modelled; use a termination block.")
    # Objects and non-fluents may stand in a block of their own, in the instance, or in both.
    facts = {key: getattr(shared, key, []) + getattr(instance, key, []) for key in ("objects", "init_non_fluent")}
    sizes = {name: len(members) for name, members in [*domain.types, *facts["objects"]]}
    counts = {fluent: prod(sizes.get(kind, 1) for kind in fluent.param_types or []) for fluent in domain.pvariables}
    GROUND_FLUENTS.enforce(sum(counts.values()), "This RDDL instance")
    STATE_FLUENTS.enforce(sum(n for fluent, n in counts.items() if fluent.is_state_fluent()), "This RDDL instance")
    endless = instance.horizon == "pos-inf"
    instance.horizon = 1 if endless else instance.horizon  # pyRDDLGym takes only a number.
    tree = SimpleNamespace(domain=domain, non_fluents=SimpleNamespace(**facts), instance=instance, policy=None)
    try:
        model = RDDLLiftedModel(tree)
    except (SyntaxError, ValueError, TypeError, NotImplementedError) as error:  # The bases of pyRDDLGym's errors.
        raise InputError(f"In {where}: {' '.join(str(error).split())}") from None
    model.horizon = None if endless else model.horizon
    return model


def _parse(path: Path, text: str) -> list[tuple[str, Any]]:
    """The kind and the syntax tree of each block."""

    def bad_token(token: Any) -> NoReturn:
        if token is None:
            raise InputError(f"{path} ends in the middle of a block; it is cut short, or a closing brace is missing.")
        found = token.value[0] if token.type == "error" else token.value
        line = text.count("\n", 0, token.lexpos) + 1
        raise InputError(f"{path}, line {line}: unexpected {found!r}; {_remedy(text, token.lexpos)}.")

    with _ONE_AT_A_TIME:
        parser = _parser()
        parser._parser.errorfunc = parser.lexer._lexer.lexerrorf = bad_token
        try:
            return list(parser.parse(text))
        except _Repeated as section:
            raise InputError(f"A block of {path} gives its {section} twice; keep one.") from None
        except KeyError as missing:
            raise InputError(f"The domain in {path} has no {missing.args[0]} section; add one.") from None


def _remedy(text: str, place: int) -> str:
    """What to do about a token that the parser did not expect, for the slips that look right in other languages."""
    before, rest = text[:place], text[place:]
    if re.search(r"\bdiscount\s*=\s*$", before):
        return "write the discount with a decimal point, as in 1.0"
    if before[-1:].isdigit() and re.match(r"[eE][-+]?[0-9]", rest):
        return "write the number without an exponent, as in 0.001"
    if rest.startswith(("/*", "#", "%")):
        return "start a comment with //"
    return "check the RDDL syntax there, in UTF-8 text"


@cache
def _parser() -> Any:
    from unittest.mock import patch

    try:
        # Importing pyRDDLGym prints a banner, and would switch the user's plots to a backend that shows nothing.
        with redirect_stdout(io.StringIO()), patch("matplotlib.use"):
            from ply.yacc import NullLogger
            from pyRDDLGym.core.parser.parser import RDDLParser
    except ImportError:
        raise missing_extra("rddl", "Reading RDDL") from None
    parser = RDDLParser()
    parser.fake_nonfluents_block = lambda instance: None  # It prints, and drops facts; _checked_model merges them.
    # Starting at rddl_block lets each file be parsed alone, so that an error names the right one.
    parser.build(start="rddl_block", debug=False, write_tables=False, errorlog=NullLogger())
    for (
        production
    ) in parser._parser.productions:  # Its own actions keep just the last of each kind of block or section.
        if production.name == "rddl_block":
            production.callable = _add_block
        elif production.name in ("domain_list", "instance_list", "nonfluent_list"):
            production.callable = _add_section
    return parser


class _Repeated(Exception):
    pass


def _add_block(p: Any) -> None:
    p[0] = p[1] or []
    if len(p) > 2:
        kind, block = p[2]
        p[0].append((kind, block[0] if kind == "instance" else block))


def _add_section(p: Any) -> None:
    """Sections that list things add up. Any other may be repeated only with the same value."""
    p[0] = sections = p[1] or {}
    if len(p) > 2:
        name, content = p[2]
        if name in sections and isinstance(content, list):
            content = sections[name] + content
        elif sections.get(name, content) != content:
            raise _Repeated(name.replace("_", "-"))
        sections[name] = content
