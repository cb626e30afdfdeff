"""The first process of an execution. It reads its orders from stdin, and runs the program in a child under limits.

It keeps its own user id, since a change of id would cancel the signal that ends it with hackrun.
"""

import atexit
import marshal
import os
import resource
import site
import sys

LAST_DESCRIPTOR = 2**16

orders = marshal.loads(sys.stdin.buffer.read())
if child := os.fork():
    os.closerange(3, LAST_DESCRIPTOR)  # or the channel's other end would never see the program close it
    while (ended := os.wait())[0] != child:  # orphans come to this process too
        continue
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)  # a shell reports a signal in the same way

os.closerange(3, max(3, orders["channel"]))
os.closerange(max(3, orders["channel"] + 1), LAST_DESCRIPTOR)
if orders["user"] is not None:
    os.setgroups([])
    os.setgid(orders["user"])
    os.setuid(orders["user"])
for name, value in orders["limits"].items():
    limit = getattr(resource, name)
    highest = resource.getrlimit(limit)[1]
    value = value if highest == resource.RLIM_INFINITY else min(value, highest)
    resource.setrlimit(limit, (value, value))

os.environ.clear()
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
site.setquit()
sys.path += [*orders["import_from"], os.getcwd()]
for name, text in orders["files"].items():
    with open(name, "w", encoding="utf-8", errors="replace") as file:
        file.write(text)
for name, body in orders["modules"].items():
    sys.modules[name] = module = type(sys)(name)
    exec(body, vars(module))

os.write(1, orders["started"])  # whatever goes wrong from here on is the program's doing
try:
    module.main(orders["argument"], orders["channel"])
    code = 0
except SystemExit as leaving:
    code = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
except BaseException:
    sys.excepthook(*sys.exc_info())
    code = 1
# Python's own way out takes as long as its start, since it would write to every page shared with the parent.
try:
    atexit._run_exitfuncs()
    sys.stdout.flush()
finally:
    os._exit(code % 256)
