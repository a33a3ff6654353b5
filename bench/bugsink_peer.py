"""Bugsink, set up from its template for a single production server: gunicorn and snappea."""

import contextlib
import os
import sqlite3
import subprocess
from pathlib import Path

from services import Service, free_port
from support import ENVIRONMENT, ROOT

PROGRAMS = ROOT / "build/peers/bugsink/bin"
# Its quotas would turn the load away, and its retention would spend time on evicting.
SETTINGS = """
ALLOWED_HOSTS = ["127.0.0.1"]
for span in ("5_MINUTES", "HOUR", "MONTH"):
    BUGSINK[f"MAX_EVENTS_PER_{span}"] = BUGSINK[f"MAX_EVENTS_PER_PROJECT_PER_{span}"] = 10**9
"""
PROJECT = """
from projects.models import Project
project = Project.objects.create(name="bench", retention_max_event_count=10**9)
print(project.id, project.sentry_key.hex)
"""


class Bugsink:
    def __init__(self, folder: Path) -> None:
        self.folder, port = folder, free_port()
        self.address = f"127.0.0.1:{port}"
        folder.mkdir()
        self.run("bugsink-create-conf", "--template=singleserver", f"--base-dir={folder}")
        with (folder / "bugsink_conf.py").open("a") as settings:
            settings.write(SETTINGS)
        self.run("bugsink-manage", "migrate")
        self.run("bugsink-manage", "migrate", "snappea", "--database=snappea")
        project, key = self.run("bugsink-manage", "shell", "-c", PROJECT).split()[-2:]
        self.path = f"/api/{project}/envelope/?sentry_key={key}"
        web = [
            PROGRAMS / "gunicorn",
            f"--bind={self.address}",
            f"--workers={os.cpu_count()}",
            "bugsink.wsgi",
        ]
        self.services = [
            Service([PROGRAMS / "bugsink-runsnappea"], folder / "snappea.log"),
            Service(web, folder / "web.log", port),
        ]

    def run(self, program: str, *words: str) -> str:
        command = [str(PROGRAMS / program), *words]
        return subprocess.run(
            command, cwd=self.folder, env=ENVIRONMENT, check=True, text=True, stdout=subprocess.PIPE
        ).stdout

    def counted(self) -> int:
        with contextlib.closing(sqlite3.connect(self.folder / "db.sqlite3", timeout=60)) as db:
            return int(db.execute("SELECT count(*) FROM events_event").fetchone()[0])

    def kill(self) -> None:
        for each in self.services:
            each.process.terminate()
            each.process.wait()
