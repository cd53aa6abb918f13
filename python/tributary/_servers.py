"""tb.connect: jobs on a server, which runs them at real sites."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._engine import in_background, native
from ._errors import Refused
from ._frames import refuse
from ._programs import Program
from ._progress import Progress, show
from ._requests import Request, checked
from ._results import SETTINGS, Run, read_run, run_from_files


def _analyst(options: Mapping[str, Any]) -> native.Analyst:
    if ("tls" in options) == ("insecure" in options):
        raise refuse(
            "python",
            "a connection needs either a certificate or insecure=True",
            "give tls=, a folder from trib cert; or insecure=True on a network that you trust",
        )
    if "server_name" in options and "tls" not in options:
        raise refuse("python", "server_name= needs tls=")
    return native.Analyst(
        options["server"],
        options.get("tls"),
        options.get("server_name", ""),
        options.get("proxy", ""),
        options.get("wait"),
    )


class Job:
    """A job on a server. It goes on there whatever becomes of this process."""

    __module__ = "tributary"

    def __init__(self, analyst: native.Analyst, line: str, request: Request | None = None) -> None:
        # The line that `trib jobs` prints, as of the last call to the server.
        self.info: dict[str, Any] = json.loads(line)
        self.id: str = self.info["job"]
        self._analyst = analyst
        self._program: Program | None = request.program if request else None
        self._options = request.options if request else {}
        self._settings = request.native.settings_text if request else str

    def __repr__(self) -> str:
        return "<job {job}: {status}, round {round} of {rounds}>".format_map(self.info)

    def status(self) -> str:
        """Asks the server, and returns "queued", "running", "done", "failed" or "cancelled"."""
        self._update(self._analyst.describe)
        return str(self.info["status"])

    def wait(self) -> Run:
        """Returns the job's outcome once it has ended. Ctrl-C stops the wait, and not the job."""
        folder: Path | None = self._options.get("out")
        progress = Progress(self.info["rounds"], self._options.get("progress", True))
        try:
            progress.skip(0)
            in_background(
                lambda inbox: self._analyst.wait(self.id, folder, inbox), progress.on_event
            )
        except KeyboardInterrupt as error:
            error.add_note(f"Job {self.id} goes on at the server. Its cancel() stops it.")
            raise
        finally:
            progress.close()
        self.status()
        return read_run(folder, self._program) if folder else self.fetch()

    def fetch(self) -> Run:
        """Returns the rounds that the server has committed so far."""
        files = in_background(lambda inbox: self._analyst.fetch(self.id, inbox), show)
        return run_from_files({SETTINGS: self._settings().encode(), **files}, self._program)

    def cancel(self) -> None:
        """Stops the job. The server keeps its last round."""
        self._update(self._analyst.cancel)

    def delete(self) -> None:
        """Removes a job that has ended from the server, with its files."""
        self._update(self._analyst.delete)

    def _update(self, ask: Callable[[str, native.Inbox], str]) -> None:
        self.info = json.loads(in_background(lambda inbox: ask(self.id, inbox), show))


def submit(request: Request) -> Job:
    for name in request.data.named:
        request.native.check_upload(name)
        show(
            "notice",
            f"the rows of '{name}' go to the server with the job, in place of the sites' own",
        )
    analyst = _analyst(request.options)
    return Job(
        analyst, in_background(lambda inbox: analyst.submit(request.native, inbox), show), request
    )


def run_on_server(request: Request) -> Run:
    return submit(request).wait()


class ServerConnection:
    """A server, as an analyst sees it. `tb.connect` makes one."""

    __module__ = "tributary"

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = checked(options)
        self._analyst = _analyst(self._options)

    def __repr__(self) -> str:
        return f"<server at {self._options['server']}>"

    def submit(
        self,
        program: Any,
        data: Any = None,
        args: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Job:
        """Starts a job, with what `tb.run` takes.

        The job runs on the sites' own datasets. Any in `data` are sent to the server instead.
        """
        try:
            return submit(Request(program, data, args, params, self._options | options))
        except Refused as error:
            if error.code == "annotation":
                error.add_note(
                    "To take only the types from example rows, submit tb.compile(program, "
                    "data=...)."
                )
            raise

    def jobs(self) -> list[Job]:
        """Returns your jobs."""
        return [Job(self._analyst, line) for line in in_background(self._analyst.jobs, show)]

    def job(self, id: str) -> Job:
        """Returns the job with that id, as after Python was started again."""
        return Job(
            self._analyst, in_background(lambda inbox: self._analyst.describe(id, inbox), show)
        )

    def workers(self) -> list[dict[str, Any]]:
        """Returns the line that `trib workers` prints for each connected worker."""
        return [json.loads(line) for line in in_background(self._analyst.workers, show)]


def connect(
    address: str,
    tls: str | os.PathLike[str] | None = None,
    *,
    insecure: bool = False,
    server_name: str | None = None,
    proxy: str | None = None,
    wait: float | None = None,
) -> ServerConnection:
    """Names the server at HOST:PORT. `tls` is the folder of your credentials, from `trib cert`."""
    if not address:
        raise refuse("python", "the address of a server is HOST:PORT")
    return ServerConnection(
        {
            "server": address,
            "tls": tls,
            "insecure": insecure,
            "server_name": server_name,
            "proxy": proxy,
            "wait": wait,
        }
    )
