"""Runs each call in a table against the real library, on a machine with no GPU, and prints which of them raise.

A table is Python: the imports and definitions come first, and after the line `# Calls` each line is one call.
A line `walk(namespace)` stands for a call of each public function there that takes no argument, or only a device.
"""

import inspect
import json
import os
import sys
import warnings
from pathlib import Path


def expand(line, scope):
    if not line.startswith("walk("):
        return [line]
    namespace = line.removeprefix("walk(").removesuffix(")")
    calls = []
    for name, value in sorted(vars(eval(namespace, scope)).items()):
        is_own = getattr(value, "__module__", "").partition(".")[0] == eval(namespace, scope).__name__.partition(".")[0]
        if inspect.isfunction(value) and is_own and not name.startswith(("_", "test")):
            parameters = inspect.signature(value).parameters.values()
            required = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
            if required in ([], ["device"]):
                calls.append(f"{namespace}.{name}({'0' * len(required)})")
    return calls


def error_of(call, scope):
    """In a fork, so that no call changes what the next one does."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            exec(call, scope)
        except BaseException as error:
            os.write(writer, f"{type(error).__name__}: {error}".partition("\n")[0][:200].encode())
        os._exit(0)
    os.close(writer)
    with open(reader, errors="replace") as stream:
        error = stream.read()
    return error if os.waitpid(child, 0)[1] == 0 else "it ended the process"


def main(table):
    warnings.simplefilter("ignore")
    prelude, _, lines = Path(table).read_text().partition("# Calls\n")
    scope = {}
    exec(prelude, scope)
    calls = [call for line in lines.splitlines() if line and line[0] != "#" for call in expand(line, scope)]
    print(json.dumps({"prelude": prelude, "errors": {call: error_of(call, scope) for call in calls}}))


if __name__ == "__main__":
    main(sys.argv[1])
