import json
import subprocess
import sys
import time
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The tests' compiled programs stay out of the user's cache; Matplotlib keeps its list of fonts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout; tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder beside the checkout")
    return folder


class DaskCluster:
    """A `scheduler` at `address` and two `workers`, named by their place in that list: processes on loopback."""

    def __init__(self, folder):
        self._folder, self._started = folder, []
        self.scheduler, self.address, self.workers = None, None, [None, None]

    def fill(self):
        """Start what is not running, and wait until both workers have joined."""
        from disc.run.cluster import connect

        if self.scheduler is None or self.scheduler.poll() is not None:
            self.stop()
            (contact := self._folder / "scheduler.json").unlink(missing_ok=True)
            self.scheduler = self._start("scheduler", "--port", 0, "--scheduler-file", contact)
            self._wait(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
            self.address = json.loads(contact.read_text())["address"]
        options = "--no-nanny", "--nthreads", 1, "--memory-limit", 0, "--local-directory", self._folder
        with connect(self.address) as client:
            for number, worker in enumerate(self.workers):
                if worker is None or worker.poll() is not None:
                    self._wait(lambda name=str(number): name not in self.names(client).values())
                    self.workers[number] = self._start("worker", self.address, "--name", number, *options)
            self._wait(lambda: len(self.names(client)) == 2)

    @staticmethod
    def names(client):
        """The workers' names by their addresses."""
        return {address: str(about["name"]) for address, about in client.scheduler_info()["workers"].items()}

    def stop(self):
        for process in self._started:
            process.kill()
            process.wait()

    def _start(self, *words):
        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        with (self._folder / "log").open("ab") as log:
            command = [sys.executable, "-m", "dask", *map(str, words), *loopback]
            self._started.append(subprocess.Popen(command, stdout=log, stderr=log))
        return self._started[-1]

    def _wait(self, is_ready):
        deadline = time.monotonic() + 180
        while not is_ready():
            assert time.monotonic() < deadline, (self._folder / "log").read_text()
            time.sleep(0.1)


@pytest.fixture(scope="module")
def _dask_processes(tmp_path_factory):
    cluster = DaskCluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.stop()


@pytest.fixture
def dask_cluster(_dask_processes):
    """The tests of a module share the processes; those that one of them killed are replaced."""
    _dask_processes.fill()
    return _dask_processes
