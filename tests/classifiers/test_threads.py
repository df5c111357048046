import os
import subprocess
import sys

import pytest

# As on a Mac, whose NumPy multiplies with Accelerate: no library's threads can be found.
PROGRAM = """
import os, threadpoolctl
threadpoolctl.ThreadpoolController.__init__ = lambda self: setattr(self, "lib_controllers", [])
os.cpu_count = lambda: 8
from secondguess.threads import pool_size, thread_pool
with thread_pool(pool_size()) as each:
    print(pool_size(), *each(abs, [-1, -2]))
"""


@pytest.mark.parametrize(("asked", "threads"), [("", 8), ("3", 3), ("4,2", 8)])
def test_without_a_known_blas_every_core_is_used_unless_fewer_are_asked_for(asked, threads):
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ | {"OMP_NUM_THREADS": asked})
    assert list(map(int, printed.split())) == [threads, 1, 2]
