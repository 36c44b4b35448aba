"""One thread for the tracker's matrix products.

They are too small to gain from more. On a busy machine the threads wait for each other, which
makes tracking several times slower, and their number changes the order of sums.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# Looking for the libraries takes longer than tracking a frame.
_libraries = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    with _libraries().limit(limits=1, user_api="blas"):
        yield
