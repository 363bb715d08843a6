"""What cmake --install gives, after the prefix has been moved."""

import os
import re
import shutil

import pytest
from installing import (
    ROOT,
    VERSION,
    check_find_package,
    check_pkg_config,
    configure_consumer,
    install_and_move,
    run,
)


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    return install_and_move(build_dir, tmp_path_factory.mktemp("prefix"))


def test_find_package_needs_no_mpi(prefix, tmp_path):
    check_find_package(prefix, tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON")


def test_pkg_config(prefix, tmp_path):
    check_pkg_config(prefix, tmp_path)


def test_the_component_mpi_is_given_or_its_absence_explained(prefix, tmp_path):
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DWANTED_COMPONENTS=mpi"]
    output = configure_consumer(tmp_path, *settings, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON", status=1)
    assert "The component mpi" in output
    if os.environ["CLFIT_HAS_MPI"] == "1":
        configure_consumer(tmp_path, *settings, "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=OFF")
        run("cmake", "--build", tmp_path / "build", "--target", "ranks")
        run(tmp_path / "build/ranks")


def test_no_file_leads_back_to_where_it_was_made(prefix, build_dir):
    places = [os.fsencode(place) for place in (build_dir, ROOT / "include", prefix.with_name("first"))]
    for file in filter(lambda path: path.is_file(), prefix.rglob("*")):
        content = file.read_bytes()
        # Debugging information may name any folder.
        if content.startswith(b"\x7fELF"):
            content = run("readelf", "--dynamic", file.name, cwd=file.parent).encode()
        if file.suffix != ".a":
            assert not [place for place in places if place + b"/" in content], file


def test_check_loads_the_layer_of_its_own_prefix(prefix, build_dir, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin/clfit")
    program = [build_dir / "tests/bin/mistakes", "matrix_in_one_dimension"]
    assert "[work-dim-mismatch]" in run(tmp_path / "link", "check", "--strict", "--", *program, status=3)
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(prefix / "bin/clfit", tmp_path / "bin")
    assert f"{tmp_path}/lib/clfit/libclfit_check_layer.so is missing" in run(
        alone, "check", "--", *program, status=2
    )


def test_every_module_is_installed(prefix, build_dir):
    assert sorted(os.listdir(prefix / "lib/clfit")) == sorted(os.listdir(build_dir / "lib/clfit"))


def test_the_board_compares_the_examples_verilog_with_their_source(prefix, build_dir, tmp_path):
    if not (prefix / "lib/clfit/source-runner").exists() or not shutil.which("verilator"):
        pytest.skip("the simulated board needs Verilator 5 and a RISC-V GCC")
    clfit, examples = prefix / "bin/clfit", prefix / "share/doc/clfit/examples/accel"
    run("env", f"CLFIT={clfit}", examples / "make-table.sh", tmp_path / "units.json")
    run(clfit, "accel", "pack", "units.json", "-o", "program.bin", cwd=tmp_path)
    units = ["--rtl", examples / "verilog", "--source", examples / "kernels.cl"]
    host = [build_dir / "tests/bin/host_cases", "times"]
    output = run(clfit, "accel", "board", "units.json", *units, "--", *host, cwd=tmp_path)
    assert "comparison: 1 group gave the same result" in output


def test_the_version_is_the_same_everywhere(prefix):
    assert run(prefix / "bin/clfit", "--version").strip() == VERSION
    assert f"\n## {VERSION}\n" in (prefix / "share/doc/clfit/CHANGELOG.md").read_text()


def helps(clfit, path=()):
    """Each command's words, and the flags in its --help."""
    options, _, commands = run(clfit, *path, "--help").partition("Subcommands:")
    yield (
        path,
        {flag for names in re.findall(r"^  (-\S+)", options, re.MULTILINE) for flag in names.split(",")},
    )
    for command in re.findall(r"^  (\w+)", commands, re.MULTILINE):
        yield from helps(clfit, (*path, command))


def test_the_man_page_has_every_flag_under_its_command(prefix):
    page = prefix / "share/man/man1/clfit.1"
    run("mandoc", "-Tlint", "-Werror", page)
    sections = re.split(
        r"^   (?=clfit )", re.sub(".\b", "", run("mandoc", "-Tascii", page)), flags=re.MULTILINE
    )
    texts = {tuple(section.split("\n")[0].split()[1:]): section for section in sections[1:]} | {
        (): sections[0]
    }
    commands = dict(helps(prefix / "bin/clfit"))
    assert texts.keys() == commands.keys()
    for path, flags in commands.items():
        assert flags - {"-h", "--help"} <= set(re.findall(r"-[-\w]+", texts[path])), path


def offers(prefix, *words):
    script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _clfit; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/clfit"
    return set(run("bash", "-c", script, completion, "clfit", *words).split())


def test_completion_offers_every_command_and_flag(prefix):
    for path, flags in helps(prefix / "bin/clfit"):
        assert offers(prefix, *path, "-") == flags
        assert not path or path[-1] in offers(prefix, *path[:-1], "")


def test_completion_offers_choices_and_leaves_files_to_bash(prefix):
    assert offers(prefix, "blur", "in.png", "--border", "") >= {"mirror", "wrap"}
    assert offers(prefix, "spmv", "--transfer", "=", "c") == {"copy"}
    assert offers(prefix, "spmv", "--transfer", "=") == {"auto", "copy"}
    assert offers(prefix, "spmv", "-o", "") == offers(prefix, "spmv", "") == set()
    assert offers(prefix, "check", "--", "./app", "--") == set()
