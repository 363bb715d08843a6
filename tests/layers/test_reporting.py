"""The layer loads under every loader, findings reach the user, and the summary says what was left out."""

import json
import os
import subprocess

import pytest

FINDING = "error[invalid-handle]"


@pytest.mark.parametrize(
    "steps",
    ["newer", "system newer", "newer system", "closed closed", "closed newer", "system child system"],
)
@pytest.mark.parametrize("has_own_layer", [False, True])
def test_each_loader_is_checked_and_keeps_its_own_platforms(check, steps, has_own_layer):
    env = check.simulated | ({"OPENCL_LAYERS": str(check.newer_driver)} if has_own_layer else {})
    result = check.command([check.mistakes.with_name("loader_steps"), *steps.split()], env=env)
    platform_counts = ["77" if step == "newer" else "1" for step in steps.split() if step != "child"]
    assert result.stdout.split() == platform_counts
    assert sum(finding["count"] for finding in result.findings) == len(platform_counts)


def test_a_check_inside_a_check_gets_its_own_findings(check):
    result = check.command([check.clfit, "check", "--", check.mistakes, "buffer_is_null"])
    assert (result.report["program_status"], result.stderr.count(FINDING)) == (3, 1)


@pytest.mark.parametrize("redirection", ["2>/dev/null", "2>&-", "2>&1 | true", ">/dev/null 2>&1 &"])
def test_findings_reach_the_user_wherever_the_programs_output_goes(check, redirection):
    result = check.command(["sh", "-c", f'"$0" buffer_is_null {redirection}', check.mistakes])
    assert (result.returncode, result.stderr.count(FINDING)) == (3, 1)


def test_nothing_is_written_through_the_programs_descriptors(check, tmp_path):
    result = check("reuse_descriptors", tmp_path / "result", options=["--trace", tmp_path / "t.json"])
    assert ((tmp_path / "result").read_text(), result.stderr.count(FINDING)) == ("42", 1)
    assert "clRetainKernel" in (tmp_path / "t.json").read_text()


def test_a_stream_without_a_reader_costs_neither_the_program_nor_the_json(check, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    words = [check.clfit, "check", "--json", tmp_path / "f.json", check.mistakes, "warn_and_end", "7"]
    assert subprocess.run(words, env=check.simulated, stderr=writing, check=False).returncode == 7
    os.close(writing)
    assert "work-dim-mismatch" in (tmp_path / "f.json").read_text()


def test_the_trace_keeps_every_call_of_a_parent_and_its_child(check, tmp_path):
    check("call_in_two_processes", 4000, options=["--trace", tmp_path / "t.json"])
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    processes = [event["pid"] for event in events if event["name"] == "clFlush"]
    assert [processes.count(process) for process in set(processes)] == [4000, 4000]


def test_a_child_that_ends_soon_after_the_program_is_counted(check):
    result = check("leave_a_child")
    assert (result.returncode, result.ids, result.report["notes"]) == (3, {"invalid-handle"}, [])


def test_a_child_that_stays_is_named_in_the_summary_and_prints_for_itself(check):
    words = [check.clfit, "check", "--", check.mistakes, "leave_a_child", "later"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=check.simulated, text=True, **pipes) as process:
        assert process.wait(60) == 0
        summary, _, late = process.communicate(timeout=60)[1].partition("the check was incomplete.\n")
    assert "left 1 process running" in summary
    assert late.startswith(FINDING)


def test_findings_beyond_the_journals_room_are_printed(check):
    result = check("many_mistakes", 4200)
    assert (len(result.findings), result.stderr.count("error[kernel-not-found]")) == (4096, 4200)
    assert "4200 errors" in result.stderr


def test_no_findings_names_the_programs_that_were_checked(check):
    result = check.command(["sh", "-c", '"$0" buffer_is_null fixed; true', check.mistakes])
    assert result.stderr == "clfit check: no findings in mistakes.\n"
    assert result.report["checked_programs"] == ["mistakes"]


@pytest.mark.parametrize(
    ("script", "note"),
    [
        ('"$0" from_binary', "1 kernel came from a binary"),
        (
            'OCLGRIND_BUILD_OPTIONS=-DWORD POCL_EXTRA_BUILD_FLAGS=-DWORD "$0" unreadable_kernel',
            "source that could not be read",
        ),
        ('CLFIT_CLANG_HELPER=/bin/false "$0" dimension_in_linked_function fixed', "could not be read"),
        ('"$0" end_without_exit', "leaks were not looked for in 1 process"),
        ('"$0" buffer_is_null fixed; rm -r "${OPENCL_LAYERS%/*}"', "folder was removed"),
        (
            '"$0" buffer_is_null fixed; sleep 2 | env -u OPENCL_LAYERS -u LD_PRELOAD "$0" print_signals',
            "mistakes (it lost the variable OPENCL_LAYERS)",
        ),
        ('"$0" buffer_is_null fixed; sleep 2 | LD_LIBRARY_PATH=$1 "$0" print_signals', "ignores layers"),
    ],
)
def test_no_findings_is_not_said_of_an_incomplete_check(check, old_loader_folder, script, note):
    result = check.command(["sh", "-c", script, check.mistakes, old_loader_folder])
    assert (result.findings, "no findings" in result.stderr) == ([], False)
    assert note in result.stderr
    assert note in result.report["notes"][0]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_no_findings_is_not_said_when_another_users_process_went_unchecked(check):
    # That user may be unable to reach the program, but can run Python and load the loader.
    program = "import ctypes, time; ctypes.CDLL('libOpenCL.so.1'); time.sleep(1)"
    script = '"$0" buffer_is_null fixed; setpriv --reuid 4321 env -u LD_PRELOAD /usr/bin/python3 -Ic "$1"'
    result = check.command(["sh", "-c", script, check.mistakes, program])
    assert "it runs as another user" in result.stderr and "no findings" not in result.stderr


def test_no_output_replaces_the_profile(clfit, tmp_path):
    profile = clfit("devices", "--json").stdout
    (tmp_path / "p.json").write_text(profile)
    for flag in ("--json", "--trace"):
        assert "also an input" in clfit("check", "--like", "p.json", flag, "p.json", "true", status=2).stderr
    assert (tmp_path / "p.json").read_text() == profile
