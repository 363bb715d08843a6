"""A program under clfit check or clfit accel board gets what it would get alone, and so does its caller."""

import contextlib
import fcntl
import os
import pty
import resource
import select
import shutil
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAUNCHER = os.environ.get("CLFIT_TEST_LAUNCHER", "check")


class Launcher:
    def __init__(self, check, folder):
        self.check = check
        self.folder = folder
        self.words = [check.clfit, "check"]
        self.report_flag = "--json"
        if LAUNCHER == "board":
            table = folder / "units.json"
            script = ROOT / "examples" / "accel" / "make-table.sh"
            subprocess.run([script, table], env=os.environ | {"CLFIT": str(check.clfit)}, check=True)
            self.words = [check.clfit, "accel", "board", table, "--source", script.with_name("kernels.cl")]
            self.report_flag = "--report"
        options = check.simulated["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
        self.env = check.simulated | {"TMPDIR": str(folder), "ASAN_OPTIONS": options}

    def run(self, *program, options=(), **settings):
        words = [*self.words, *options, "--", *program]
        return subprocess.run(
            words, env=self.env, cwd=self.folder, capture_output=True, timeout=60, **settings
        )

    @contextlib.contextmanager
    def start(self, *program, **settings):
        """The launcher is the leader of a new group, as a shell's job is."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "preexec_fn": os.setpgrp}
        words = [*self.words, "--", *program]
        with subprocess.Popen(words, env=self.env, cwd=self.folder, bufsize=0, **streams | settings) as job:
            try:
                yield job
            finally:
                job.kill()

    @contextlib.contextmanager
    def start_printing(self, *signals, through=(), **settings):
        numbers = [str(int(number)) for number in signals]
        with self.start(*through, self.check.mistakes, "print_signals", *numbers, **settings) as job:
            job.program_id = next_number(job)
            yield job


@pytest.fixture
def launcher(check, tmp_path):
    return Launcher(check, tmp_path)


def next_number(job):
    assert select.select([job.stdout], [], [], 30)[0]
    return int(job.stdout.readline())


def state_of(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def wait_for_state(states, *process_ids):
    deadline = time.monotonic() + 30
    while not all(state_of(process_id) in states for process_id in process_ids):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_no_more_signals(job):
    """Lower signals are forwarded first, so a doubled one would come before this."""
    job.send_signal(signal.SIGRTMAX)
    assert next_number(job) == signal.SIGRTMAX


def test_arguments_arrive_byte_for_byte(launcher):
    words = [
        b"[a,b]",
        b"[]",
        b"",
        b"--",
        b"++",
        b"--json",
        b"--help",
        b"{}",
        b"a, b",
        b"\xff\xfe\n",
        b"run",
        b"",
    ]
    program = ["sh", "-c", "cat /proc/$$/cmdline; :", *words]
    assert launcher.run(*program).stdout == subprocess.check_output(program)


def test_without_dashes_the_words_are_the_programs_or_refused(launcher):
    result = subprocess.run([*launcher.words, "echo", "[a]", "--quiet"], capture_output=True, check=False)
    if LAUNCHER == "check":
        assert result.stdout == b"[a] --quiet\n"
    else:
        assert (result.returncode, result.stdout) == (2, b"")


def test_a_script_without_its_first_line_runs_as_from_a_shell(launcher, tmp_path):
    (tmp_path / "script").write_text("echo $1")
    (tmp_path / "script").chmod(0o700)
    assert launcher.run("./script", "ran").stdout == b"ran\n"


@pytest.mark.parametrize("ignored", [[], [signal.SIGXFSZ, signal.SIGCHLD, signal.SIGINT, signal.SIGPIPE]])
def test_ignored_and_blocked_signals_are_inherited(launcher, ignored):
    def prepare():
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM] if ignored else [])

    program = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    alone = subprocess.check_output(program, preexec_fn=prepare)
    assert launcher.run(*program, preexec_fn=prepare).stdout == alone


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(launcher, send):
    names = ["HUP", "INT", "QUIT", "USR1", "PIPE", "ALRM", "TERM", "CHLD", "CONT", "TSTP", "WINCH", "RTMIN"]
    signals = [signal.Signals[f"SIG{name}"] for name in names]
    with launcher.start_printing(*signals, signal.SIGRTMAX) as job:
        for number in signals * 2:
            send(job.pid, number)
            assert next_number(job) == number
            assert_no_more_signals(job)


def test_a_burst_to_the_group_is_not_doubled_and_hides_no_later_signal(launcher):
    with launcher.start_printing(signal.SIGTERM, signal.SIGRTMAX) as job:
        for _ in range(300):
            os.killpg(job.pid, signal.SIGTERM)
            assert next_number(job) == signal.SIGTERM
        assert_no_more_signals(job)
        job.terminate()
        assert next_number(job) == signal.SIGTERM


def test_a_program_that_makes_its_own_group_still_gets_the_jobs_signals(launcher):
    with launcher.start_printing(signal.SIGTERM, through=["setsid"]) as job:
        os.killpg(job.pid, signal.SIGTERM)
        assert next_number(job) == signal.SIGTERM


def test_the_terminals_signals_arrive_once(launcher):
    screen, terminal = pty.openpty()
    with launcher.start_printing(
        signal.SIGINT,
        signal.SIGHUP,
        signal.SIGRTMAX,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
    ) as job:
        os.write(screen, b"\3")
        assert next_number(job) == signal.SIGINT
        assert_no_more_signals(job)
        # A hangup goes to the session's leader alone.
        os.close(screen)
        assert next_number(job) == signal.SIGHUP
        assert_no_more_signals(job)
    os.close(terminal)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_the_launcher_and_the_program_stop_and_continue_together(launcher, number):
    with launcher.start_printing(signal.SIGRTMAX) as job:
        group, program = -job.pid, job.program_id
        for stopped, continued in [(group, group), (job.pid, job.pid), (program, program), (group, job.pid)]:
            os.kill(stopped, number)
            wait_for_state("T", job.pid, program)
            assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == number
            os.kill(continued, signal.SIGCONT)
            wait_for_state("RS", job.pid, program)
            assert_no_more_signals(job)
        job.stdin.close()
        assert job.wait(30) == 0


def test_killing_the_launcher_leaves_no_process(launcher):
    with launcher.start_printing() as job:
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        assert str(job.program_id) in children
        job.kill()
        wait_for_state("Z", *children)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGKILL])
def test_the_caller_sees_the_signal_that_ended_the_program(launcher, tmp_path, number):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with launcher.start_printing(preexec_fn=prepare) as job:
        os.kill(job.program_id, number)
        assert job.wait(30) == -number
    assert not list(tmp_path.glob("clfit-*"))


def test_no_descriptor_is_added_or_lost(launcher, tmp_path):
    def prepare():
        os.dup2(1, 7)
        for number in (0, 1, 2):
            os.close(number)

    program = [
        "sh",
        "-c",
        'for n in $(seq 0 20); do [ -e /proc/$$/fd/$n ] && all="$all $n"; done; echo $all >&7',
    ]
    settings = {"preexec_fn": prepare, "close_fds": False}
    alone = subprocess.check_output(program, **settings)
    assert set(alone.split()) & {b"0", b"1", b"2", b"7"} == {b"7"}
    assert launcher.run(*program, options=[launcher.report_flag, "r.json"], **settings).stdout == alone
    assert (tmp_path / "r.json").read_text().startswith("{")


def test_a_pipe_ends_when_the_program_closes_it(launcher):
    with launcher.start("sh", "-c", "exec >&-; read line") as job:
        assert select.select([job.stdout], [], [], 30)[0]
        assert (job.stdout.read(), job.poll()) == (b"", None)


def test_no_output_replaces_a_file_of_the_programs(launcher, tmp_path):
    shutil.copy(shutil.which("true"), tmp_path / "app")
    (tmp_path / "data").write_text("input")
    (tmp_path / "link").symlink_to("data")
    launcher.env["PATH"] += f":{tmp_path}"
    for flag in (launcher.report_flag, "--trace"):
        for output, argument in [("app", "x"), ("data", "data"), ("link", "data"), ("data", "--in=link")]:
            assert b"also an input" in launcher.run("app", argument, options=[flag, output]).stderr
    with (tmp_path / "data").open() as data:
        assert b"also an input" in launcher.run("app", options=["--trace", "data"], stdin=data).stderr
    assert b"two outputs" in launcher.run("app", options=[launcher.report_flag, "t", "--trace", "./t"]).stderr
    assert (tmp_path / "data").read_text() == "input"

    result = launcher.run("sh", "-c", "echo result >new", options=["--trace", "new"])
    assert (result.returncode, (tmp_path / "new").read_text()) == (1, "result\n")
    launcher.run("app", options=["--trace", "new"])
    assert "traceEvents" in (tmp_path / "new").read_text()


def test_no_output_replaces_a_file_that_the_program_opens_by_itself(launcher, tmp_path):
    for flag in (launcher.report_flag, "--trace"):
        (tmp_path / "k.cl").write_text("source")
        result = launcher.run("sh", "-c", "cat *.cl", options=[flag, "k.cl"])
        assert result.returncode == 1 and b"k.cl was opened" in result.stderr
        assert (tmp_path / "k.cl").read_text() == "source"

        launcher.run("true", options=[flag, "k.cl"])
        earlier_inode = (tmp_path / "k.cl").stat().st_ino
        assert launcher.run("sh", "-c", "cat *.cl", options=[flag, "k.cl"]).stdout.startswith((b"{", b"["))
        assert (tmp_path / "k.cl").stat().st_ino != earlier_inode
