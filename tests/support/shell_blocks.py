"""Adapts the manual's commands to a test."""


def runnable(command, app):
    """`app` is the command that stands for the user's own program."""
    if command.startswith("clfit tune"):
        # A search takes minutes. This checks the flags, and stops.
        return "clfit tune --show" + command.removeprefix("clfit tune").replace("--show", "")
    if command.startswith("clfit accel board"):
        # Its programs need a driver that no distribution has: see tests/accel/test_real_client.py.
        return command.split(" -- ")[0] + " -- true"
    return command.replace("./app", app)
