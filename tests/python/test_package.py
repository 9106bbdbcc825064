"""The package as a program meets it: threads, Ctrl-C, progress, the command and the examples."""

import _thread
import io
import re
import runpy
import signal
import subprocess
import sys
import threading
import tomllib
import warnings
from importlib.metadata import EntryPoint

import pytest
from conftest import ENGINE, ROOT, require_extension
from patients import QUICK, patients

import cbm_auc

require_extension()
X, y, C = patients()
ENDLESS = QUICK | {"epochs": 1_000_000}
COMMAND = [sys.executable, "-m", "cbm_auc"]


def test_other_threads_run_during_training_and_ctrl_c_stops_it():
    # The timer's thread needs the GIL to press Ctrl-C, and without that the training never ends.
    model = cbm_auc.Classifier(**ENDLESS)
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, C)
    assert not hasattr(model, "classes_")
    assert model.set_params(**QUICK).fit(X, y, C).score(X, y) > 0.9


def test_a_warning_comes_before_training_and_can_be_an_error():
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(cbm_auc.EngineWarning, match="constant"),
    ):
        cbm_auc.Classifier(**ENDLESS).fit(X.assign(ward=1), y, C)


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("name", "stream", "verbose", "shown"),
    [
        ("stderr", Terminal, None, True),
        ("stdout", Cell, None, True),
        ("stderr", Terminal, False, False),
        ("stderr", io.StringIO, None, False),
        ("stderr", io.StringIO, True, True),
    ],
)
def test_progress_shows_where_someone_is_looking(
    monkeypatch, name, stream, verbose, shown
):
    monkeypatch.setattr(sys, name, stream())
    cbm_auc.Classifier(**QUICK, verbose=verbose).fit(X, y, C)
    assert ("Training" in getattr(sys, name).getvalue()) == shown


def test_the_packages_command_is_the_engine(demo, tmp_path):
    (tmp_path / "settings.toml").write_text("epochs = 0")
    for arguments in (
        ["eval", *demo],
        ["--help"],
        ["eval", "nowhere", *demo[1:]],
        ["train", "--config", "settings.toml"],
    ):
        ours, theirs = (
            subprocess.run(
                [*program, *arguments], capture_output=True, cwd=tmp_path, check=False
            )
            for program in (COMMAND, [ENGINE])
        )
        assert (ours.returncode, ours.stdout, ours.stderr) == (
            theirs.returncode,
            theirs.stdout,
            theirs.stderr,
        )
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert all(
        callable(EntryPoint(name, target, "").load())
        for name, target in scripts.items()
    )


def test_ctrl_c_makes_the_packages_command_save_its_run(tmp_path):
    command = [
        *COMMAND,
        "train",
        "--epochs=1000000",
        "--threads=1",
        "--search=false",
        "--out",
        tmp_path,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as training:
        next(line for line in training.stderr if line.startswith("epoch"))
        training.send_signal(signal.SIGINT)
        last = training.stderr.read().splitlines()[-1]
    assert (training.returncode, "stopped and saved" in last) == (1, True), last


def test_the_worked_example(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples/pumps.py"))["main"](tmp_path)
    printed = capsys.readouterr().out
    failures = int(printed.split()[0])
    alone, inspected = map(int, re.findall(r"(\d+) found", printed))
    assert failures / 3 < alone < inspected, printed
    before, after = map(int, re.findall(r"(\d+)%", printed))
    assert after < before, printed
    assert {path.suffix for path in tmp_path.iterdir()} == {
        ".html",
        ".safetensors",
        ".onnx",
    }


def test_the_example_with_ratings(tmp_path, capsys):
    main = runpy.run_path(str(ROOT / "examples/essays.py"))["main"]
    main(tmp_path, search=False, epochs=20, lr=0.02)
    printed = capsys.readouterr().out
    errors = list(map(float, re.findall(r"the error is (\d+\.\d)", printed)))
    assert len(errors) == 4 and errors == sorted(set(errors), reverse=True), printed
    assert 82 <= int(re.search(r"hold (\d+)%", printed)[1]) <= 97, printed
    before, after = map(int, re.findall(r"gets? (\d+)", printed))
    assert before < after and "fail < pass < merit" in printed, printed
    assert len(list(tmp_path.iterdir())) == 3
