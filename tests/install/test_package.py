"""The .deb, unpacked into a folder."""

import os
import re

import pytest
from installing import VERSION, check_find_package, run


@pytest.fixture(scope="module")
def package(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (file,) = folder.glob(f"clfit_{VERSION}_*.deb")
    run("dpkg-deb", "--extract", file, folder)
    return file


def named_in(package, field):
    return set(re.findall(r"(?:^|[,|] )([^ ,\n]+)", run("dpkg-deb", "--field", package, field)))


def test_a_program_builds_against_it_and_its_check_works(package, tmp_path):
    prefix = package.parent / "usr"
    check_find_package(prefix, tmp_path)
    run(prefix / "bin/clfit", "check", "--strict", "--", tmp_path / "build/product")


def test_it_depends_on_what_it_loads_but_only_recommends_mpi(package):
    depends = named_in(package, "Depends")
    # A user of the static library links these.
    assert depends >= {f"{name}-dev" for name in "libarchive libfmt libjpeg libpng libtiff zlib1g".split()}
    assert depends >= {"ocl-icd-opencl-dev", "pocl-opencl-icd"}
    programs = [package.parent / "usr" / name for name in ("bin/clfit", "lib/clfit/clfit-clang")]
    for library in re.findall(r"NEEDED.*\[(.+)\]", run("readelf", "--dynamic", *programs)):
        assert depends & set(
            re.findall(r"^[^:]+", run("dpkg-query", "--search", f"*/{library}"), re.MULTILINE)
        ), library
    assert not [name for name in depends if "mpi" in name]
    assert ("openmpi-bin" in named_in(package, "Recommends")) == (os.environ["CLFIT_HAS_MPI"] == "1")


def test_it_suggests_what_the_board_runs(package):
    has_board = (package.parent / "usr/lib/clfit/source-runner").exists()
    assert (named_in(package, "Suggests") >= {"verilator", "g++", "pocl-opencl-icd"}) == has_board
