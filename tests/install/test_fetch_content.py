"""clfit inside another project, from a git URL. Clang builds it, so that both compilers are tried."""

import json
import os
import shlex

import pytest
from installing import (
    ROOT,
    check_find_package,
    check_pkg_config,
    check_product,
    configure_consumer,
    install_and_move,
    run,
)


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """The consumer's folder, built."""
    folder = tmp_path_factory.mktemp("parent")
    # A repository of the files as they are now, committed or not.
    repository = folder / "clfit.git"
    run("git", "init", "--bare", "--initial-branch=main", repository)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "commit.gpgsign=false"]
    run(*git, "add", *"CMakeLists.txt LICENSE accel apps cmake firmware include src".split(), cwd=ROOT)
    run(
        *git,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "--no-verify",
        "-m",
        "Sources",
    )
    configure_consumer(
        folder,
        f"-DCLFIT_URL=file://{repository}",
        f"-DCMAKE_CXX_COMPILER={os.environ['CLFIT_CLANG']}",
        "-DCLFIT_WERROR=ON",
    )
    run("cmake", "--build", folder / "build", "--parallel", "1")
    return folder


def test_the_product_is_right(parent):
    check_product(parent / "build/product")


def test_only_the_library_is_built_and_only_its_dependencies_are_sought(parent):
    assert not list(parent.glob("build/_deps/clfit-build/**/*.so")) + list(
        parent.glob("build/_deps/clfit-build/bin/*")
    )
    cache = (parent / "build/CMakeCache.txt").read_text()
    for name in ("CLI11", "GTest", "Eigen3", "MPI_CXX", "CMAKE_C_COMPILER:"):
        assert name not in cache


def test_the_parent_keeps_its_settings(parent, tmp_path):
    build = parent / "build"
    assert (build / "after.txt").read_text() == (build / "before.txt").read_text()
    assert not (build / "compile_commands.json").exists()
    commands = json.loads(run("ninja", "-C", build, "-t", "compdb"))
    (command,) = [entry["command"] for entry in commands if entry["file"].endswith("consumer/product.cpp")]
    flags = {word for word in shlex.split(command) if word.startswith("-") and not word.startswith("-M")}
    assert flags <= {f"-I{build}/_deps/clfit-src/include", "-isystem", "-std=gnu++20", "-o", "-c"}
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()


def test_on_request_it_installs_with_the_parent_and_into_a_multiarch_folder(parent, tmp_path):
    libdir = f"lib/{os.environ['CLFIT_LIBRARY_ARCHITECTURE']}"
    run("cmake", parent / "build", "-DCLFIT_INSTALL=ON", f"-DCMAKE_INSTALL_LIBDIR={libdir}")
    prefix = install_and_move(parent / "build", tmp_path)
    run("cmake", parent / "build", "-DCLFIT_INSTALL=OFF")
    assert (prefix / libdir / "libclfit.a").exists()
    check_find_package(prefix, tmp_path)
    check_pkg_config(prefix, tmp_path)
