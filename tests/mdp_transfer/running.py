"""Run the command line in this process, as a shell would see it."""

import contextlib
import io
import json
import shlex
from typing import NamedTuple
from unittest import mock

import pytest

from mdp_transfer.commands.app import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


def run(line):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["mdp-transfer", *shlex.split(line)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    return Run(stopped.value.code or 0, out.getvalue(), err.getvalue())


def rows(line):
    status, out, err = run(f"{line} --format json")
    assert status == 0, err
    return json.loads(out)
