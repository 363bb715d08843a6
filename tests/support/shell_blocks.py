"""Adapts the manual's commands to a test."""


def runnable(command, app):
    """`app` is the command that stands for the user's own program."""
    if command.startswith("clfit tune"):
        # A search takes minutes. This checks the flags, and stops.
        return "clfit tune --show" + command.removeprefix("clfit tune").replace("--show", "")
    command = command.replace("build/examples/", '"$CLFIT_BUILD_DIR"/examples/')
    return command.replace("./app", app)
