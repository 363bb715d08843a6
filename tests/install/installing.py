"""Steps that the tests of each way to install share."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = ".".join(
    re.findall(r"#define CLFIT_VERSION_\w+ (\d+)", (ROOT / "include/clfit/version.hpp").read_text())
)


def run(*command, status=0, env=None, **options):
    """Returns all that the command printed."""
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    result = subprocess.run(
        list(map(str, command)),
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        **options,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def install_and_move(build, folder):
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def configure_consumer(folder, *settings, status=0):
    """Configures a copy of the consumer into folder/build."""
    shutil.copytree(ROOT / "tests/install/consumer", folder / "consumer", dirs_exist_ok=True)
    return run(
        "cmake", "-G", "Ninja", "-S", folder / "consumer", "-B", folder / "build", *settings, status=status
    )


def check_product(program):
    output = run(program)
    found = re.fullmatch(rf"clfit {VERSION}: right in (\d+) slices\n", output)
    assert found and int(found[1]) > 1, output


def check_find_package(prefix, folder, *settings):
    """Asks for the version that the first release's manual names, which every later one must satisfy."""
    configure_consumer(folder, f"-DCMAKE_PREFIX_PATH={prefix}", "-DWANTED_VERSION=0.1", *settings)
    assert f"clfit_DIR:PATH={prefix}/" in (folder / "build/CMakeCache.txt").read_text()
    run("cmake", "--build", folder / "build")
    check_product(folder / "build/product")


def check_pkg_config(prefix, folder):
    (file,) = prefix.rglob("clfit.pc")
    path = {"PKG_CONFIG_PATH": file.parent}
    assert run("pkg-config", "--modversion", "clfit", env=path).strip() == VERSION
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "clfit", env=path))
    source = ROOT / "tests/install/consumer/product.cpp"
    run(os.environ["CXX"], "-std=c++20", source, *flags, "-o", folder / "product")
    check_product(folder / "product")
