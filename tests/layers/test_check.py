"""clfit check as a user runs it: options, output, exit statuses, and what it leaves alone."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest


def test_a_repeat_is_counted_and_placed_at_its_line(check):
    result = check("warn_and_end", 0)
    lines = Path(__file__).with_name("programs.c").read_text().splitlines()
    (finding,) = result.findings
    line = re.match(r"programs\.c:(\d+), from case\.c:.*, in clEnqueueNDRangeKernel", finding["where"])
    assert "clEnqueueNDRangeKernel(queue, k, 1, NULL, SIZES(8)" in lines[int(line[1]) - 1]
    assert (finding["id"], finding["count"]) == ("work-dim-mismatch", 5)
    assert result.stderr.count(finding["message"]) == 1
    assert f"5 times: work-dim-mismatch at {finding['where']}" in result.stderr


@pytest.mark.parametrize(
    ("options", "end", "status"),
    [
        ([], 0, 0),
        ([], 7, 7),
        ([], "abort", -signal.SIGKILL),
        (["--strict"], 7, 3),
        (["--strict"], "abort", 3),
    ],
)
def test_the_status_is_the_programs_unless_a_finding_fails_the_run(check, options, end, status):
    result = check("warn_and_end", end, options=options)
    assert (result.returncode, result.ids) == (status, {"work-dim-mismatch"})


def test_a_muted_id_is_neither_printed_nor_counted(check, clfit):
    result = check("index_set_twice", options=["--mute", "leak,arg-unset"])
    assert (result.returncode, result.findings, "arg-unset" in result.stderr) == (0, [], False)
    assert "did you mean leak" in clfit("check", "--mute", "leaks", "--", "true", status=2).stderr


def test_findings_print_as_they_occur_and_a_signal_reaches_the_program(check, tmp_path):
    words = [
        check.clfit,
        "check",
        "--strict",
        "--json",
        tmp_path / "f.json",
        check.mistakes,
        "warn_and_end",
        "wait",
    ]
    with subprocess.Popen(
        words, env=check.simulated | {"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr.readline().startswith("warning[work-dim-mismatch]")
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert len(json.loads((tmp_path / "f.json").read_text())["findings"]) == 1
    assert os.listdir(tmp_path) == ["f.json"]


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_declined(check, no_color, is_coloured):
    screen, terminal = pty.openpty()
    words = [check.clfit, "check", "--", check.mistakes, "warn_and_end", "0"]
    subprocess.run(words, env=check.simulated | {"NO_COLOR": no_color}, stderr=terminal, check=True)
    assert os.read(screen, 4096).startswith(b"\33[" if is_coloured else b"warning[")


def test_child_processes_are_covered_and_counted_together(check):
    result = check.command(
        [
            "sh",
            "-c",
            'cd /; "$0" warn_and_end 0; "$0" warn_and_end 0 & "$0" buffer_is_null; wait',
            check.mistakes,
        ]
    )
    assert {f["id"]: f["count"] for f in result.findings} == {"work-dim-mismatch": 10, "invalid-handle": 1}


def test_a_run_without_the_layer_is_no_clean_bill(check):
    for command in (
        ["true"],
        [
            "env",
            "-u",
            "OPENCL_LAYERS",
            "-u",
            "LD_PRELOAD",
            "-u",
            "LD_LIBRARY_PATH",
            check.mistakes,
            "warn_and_end",
            0,
        ],
    ):
        result = check.command(command)
        assert (result.returncode, result.ids) == (1, {"layer-not-loaded"})


def test_what_cannot_start_is_refused(clfit, tmp_path):
    assert "cannot-start-client" in clfit("check", "--", "./absent", status=2).stderr
    assert "check-setup" in clfit("check", "--", "true", status=2, env={"TMPDIR": "/absent"}).stderr
    assert (
        "unwritable-file" in clfit("check", "--json", "absent/f.json", "--", "touch", "ran", status=2).stderr
    )
    assert not (tmp_path / "ran").exists()


def test_an_install_that_lacks_the_layer_says_so(check, tmp_path):
    result = subprocess.run(
        [shutil.copy(check.clfit, tmp_path), "check", "true"], capture_output=True, text=True, check=False
    )
    assert (result.returncode, "left-out" in result.stderr) == (2, True)


def test_a_loader_that_ignores_layers_gets_a_stand_in(check, old_loader_folder):
    env = check.simulated | {"LD_LIBRARY_PATH": str(old_loader_folder)}
    assert check("staging_changed_before_wait", env=env).ids == {"async-host-memory"}
    (finding,) = check.command(["sh", "-c", '"$0" warn_and_end 0', check.mistakes], env=env).findings
    assert (finding["count"], finding["where"].split(":")[0]) == (5, "programs.c")


@pytest.mark.parametrize("sizes", [(192, 192, 96, 96), (1000, 30, 64, 7), (8191, 2, 8191, 1)])
def test_the_local_size_in_a_fix_launches(check, sizes):
    refused = check("launch_sized", *sizes, env=check.on_default_device)
    assert refused.report["program_status"] == 1
    local = re.search(r"local size \{(\d+), (\d+)\} would launch\.", refused.findings[0]["fix"]).groups()
    accepted = check("launch_sized", *sizes[:2], *local, env=check.on_default_device)
    assert (accepted.returncode, accepted.findings) == (0, [])


def test_limits_come_from_options_or_from_a_profile(check, clfit, tmp_path):
    assert check("needs_a_large_device").findings == []
    result = check("needs_a_large_device", options=["--max-alloc", "512KiB", "--max-work-group", 100])
    fixes = {f["id"]: f["fix"] for f in result.findings}
    assert (result.report["program_status"], set(fixes)) == (0, {"alloc-above-limit", "work-group-too-large"})
    assert "2 slices. clfit run" in fixes["alloc-above-limit"]
    assert (
        "{64} would launch, but the kernel uses local memory, so it must change"
        in fixes["work-group-too-large"]
    )

    profile = json.loads(clfit("devices", "--json").stdout)
    small = {"memory_bytes": 3 << 19, "local_memory_bytes": 4096, "alignment_bytes": 1024, "has_f64": False}
    profile["devices"] = [
        profile["devices"][0] | {"type": "cpu"},
        profile["devices"][0] | small | {"type": "accelerator"},
    ]
    (tmp_path / "p.json").write_text(json.dumps(profile))
    expected = {"device-memory-exceeded", "local-memory-overflow", "sub-buffer-misaligned", "f64-unsupported"}
    assert check("needs_a_large_device", options=["--like", tmp_path / "p.json"]).ids == expected
    assert (
        check("needs_a_large_device", options=["--like", tmp_path / "p.json", "--device", "cpu"]).ids == set()
    )


def test_the_checks_that_are_off_for_a_binary_are_named(check):
    result = check("from_binary")
    assert result.findings == []
    assert re.search("note: 1 kernel came from a binary.*bounds.*are off", result.stderr)


def test_deep_follows_every_work_item(check):
    assert "work-item 31337" in check("rare_overrun", options=["--deep"]).findings[0]["message"]


def test_a_program_sees_the_same_and_is_never_blocked(check, tmp_path):
    env = check.on_default_device
    plain = subprocess.check_output([check.mistakes, "observe"], env=env, text=True)
    assert plain.startswith("1 1 64 0 ")
    for options in (["--max-alloc", "1MiB"], ["--trace", tmp_path / "t.json"]):
        result = check("observe", options=options, env=env)
        assert (result.stdout, result.returncode) == (plain, 0)


def test_a_program_outlives_an_overrun_through_a_void_pointer(check):
    result = check("untyped_buffer_missed_altogether")
    assert (result.report["program_status"], "buffer-overrun" in result.ids) == (0, True)


def test_the_trace_has_values_and_kernel_times(check, tmp_path):
    check("launch_sized", 64, 8, 4, 2, options=["--trace", tmp_path / "t.json"], env=check.on_default_device)
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    (launch,) = [event for event in events if event["name"] == "clEnqueueNDRangeKernel"]
    assert (launch["args"]["global_work_size"], launch["args"]["local_work_size"]) == ("{64, 8}", "{4, 2}")
    assert [event["args"]["value"] for event in events if event["name"] == "clSetKernelArg"][1] == "2.5"
    (kernel,) = [event for event in events if event["name"] == "grid"]
    assert kernel["dur"] > 0
    assert kernel["ts"] >= launch["ts"]


def test_any_bytes_in_a_message_give_valid_json(check, tmp_path):
    program = os.path.join(tmp_path, os.fsdecode('q"\\\té'.encode() + b"\xff"))
    os.symlink(shutil.which("true"), program)
    assert 'q"\\\té\ufffd' in check.command([program]).findings[0]["message"]


def test_threads_share_the_layer(check):
    result = check("threads", env=check.on_default_device)
    assert (result.returncode, result.findings) == (0, [])


def test_shared_virtual_memory_is_checked_by_its_calls(check):
    assert check("shared_virtual_memory", env=check.on_default_device).ids == {"copy-overlap"}
    assert check("shared_virtual_memory", "fixed", env=check.on_default_device).ids == set()


def test_memory_stays_flat(check):
    # AddressSanitizer would hold on to what is freed.
    env = check.on_default_device | {
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=0:malloc_context_size=0"
    }
    result = check("many_launches", 60000, env=env)
    early_kib, late_kib = map(int, result.stdout.split())
    assert (result.findings, late_kib - early_kib < 512) == ([], True)


def test_a_failed_exchange_changes_its_expected_value(check):
    result = check("index_from_failed_exchange", env=check.on_default_device)
    assert (result.findings, result.returncode) == ([], 0), result.stderr


def test_the_layer_links_no_loader(build_dir):
    layer = build_dir / "lib" / "clfit" / "libclfit_check_layer.so"
    needed = subprocess.check_output(["readelf", "--dynamic", "--wide", layer], text=True)
    undefined = subprocess.check_output(
        ["nm", "--dynamic", "--undefined-only", "--demangle", layer], text=True
    )
    assert "libc.so" in needed and "OpenCL" not in needed
    assert "dladdr" in undefined and re.findall(r" cl[A-Z]\w+|clfit::\w+", undefined) == []
