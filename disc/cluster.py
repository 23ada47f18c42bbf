"""The connection to a Dask cluster. Dask is an extra, so it is imported only when a cluster is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from disc.io import InputError

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_TO_ANSWER = 5


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    """A client of the scheduler at `address`, such as ``tcp://host:8786``. Leaving it stops nothing but its tasks."""
    if not address.strip():  # an unset shell variable, for which Dask would start a cluster of its own
        raise InputError("--scheduler needs an address, such as tcp://host:8786")
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install the extra, with pip install '.[cluster]'") from error
    try:
        client = Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler: {address!r} is not an address like tcp://host:8786") from error
    except OSError as error:
        raise InputError(
            f"no Dask scheduler answered at {address} within {_SECONDS_TO_ANSWER} s; "
            "give the address that `dask scheduler` printed"
        ) from error
    with client:
        yield client
