"""What `cmake --install` and the .deb put outside the checkout."""

import json
import re
import shlex
import shutil
import stat
import string

import pytest
from deploying import Deployed, check_is_shown, do_main_job, needs, plain_build, run  # noqa: F401
from services import http_get
from support import ROOT, wait_for
from webhooks import Hook

SENTRY_APP = ROOT / "build/rust/debug/sentry_app"


@pytest.fixture(scope="module")
def usr(build, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build, "--prefix", prefix)
    return prefix


def help_of(usr):
    """The flags of each command."""
    overview, _ = run(usr / "bin/crashmill", "--help")
    names = [line[2:18].strip() for line in overview.splitlines() if line.startswith("  ")]
    assert {"worker", "symbols add"} <= set(names)
    texts = {name: run(usr / "bin/crashmill", *name.split(), "--help")[0] for name in names}
    return {name: re.findall(r"^  (-.*)", text, re.M) for name, text in texts.items()}


def settings(text):
    return dict(word.split("=", 1) for word in shlex.split(text, comments=True))


def configure(root):
    """Runs postinst on the files under `root`. Returns the settings, and what it printed."""
    script = (ROOT / "packaging/debian/postinst").read_text()
    script = re.sub(r"(?<=[ =])(?=/(etc|run|usr/share|var)/)", str(root), script)
    (root / "var/lib/crashmill").mkdir(parents=True, exist_ok=True)
    user_exists = "getent() { true; }\n"
    said = "".join(run("bash", "-c", user_exists + script, "postinst", "configure"))
    return settings((root / "etc/crashmill/crashmill.env").read_text()), said


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("earlier", [None, "#CRASHMILL_USER_KEY=old\nCRASHMILL_USER_KEY=''"])
def test_the_package_makes_a_private_key_once(tmp_path, earlier):
    keys = set()
    for root in (tmp_path / "one", tmp_path / "another"):
        file, template = root / "etc/crashmill/crashmill.env", ROOT / "packaging/crashmill.env"
        write(root / "usr/share/crashmill/crashmill.env", template.read_text())
        if earlier:
            write(file, earlier)
        variables, said = configure(root)
        key = variables["CRASHMILL_USER_KEY"]
        assert re.fullmatch("[0-9a-f]{48}", key) and key not in said
        assert not file.stat().st_mode & stat.S_IRWXO
        assert configure(root) == (variables, "")
        keys.add(key)
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("crashmill/crashmill.env", ' CRASHMILL_USER_KEY="ours"'),
        ("systemd/system/crashmill-worker.service.d/a.conf", "Environment=CRASHMILL_USER_KEY=ours"),
    ],
)
def test_the_package_never_replaces_a_key(tmp_path, path, text):
    write(tmp_path / "etc/crashmill/crashmill.env", "")
    write(tmp_path / "etc" / path, text)
    assert configure(tmp_path)[0].get("CRASHMILL_USER_KEY", "ours") == "ours"


@pytest.fixture(scope="module")
def deb(build, made_once):
    config = build / "CPackConfig.cmake"
    (made,) = made_once("deb", lambda folder: run("cpack", "--config", config, "-B", folder)).glob(
        "crashmill_*.deb"
    )
    return made


def start_unit(root, name, variables):
    unit = (root / f"usr/lib/systemd/system/{name}.service").read_text()
    command = string.Template(re.search("^ExecStart=(.*)", unit, re.M)[1])
    program, *words = command.substitute(variables, STATE_DIRECTORY="/var/lib/crashmill").split()
    return Deployed(root / "usr/bin" / program, words, variables, root)


@needs("dpkg-shlibdeps", "file")
@pytest.mark.skipif(not SENTRY_APP.exists(), reason="scripts/test builds the Sentry SDK's program")
def test_one_unit_takes_a_real_crash_and_its_late_symbols(deb, tmp_path, started):
    run("dpkg-deb", "--extract", deb, tmp_path)
    hook = started(Hook())
    unit = started(
        start_unit(
            tmp_path, "crashmill", configure(tmp_path)[0] | {"CRASHMILL_WEBHOOK": hook.flags[1]}
        )
    )
    wait_for(lambda: "See the crashes" in unit.log.read_text())
    load, dsn, upload, _, page = re.findall("^  (.*)", unit.log.read_text(), re.M)
    (tmp_path / "build").mkdir()
    shutil.copy(SENTRY_APP, tmp_path / "build")
    run("strip", SENTRY_APP, "-o", tmp_path / "tiles")
    run("sh", "-c", f"{load}; SENTRY_DSN={dsn} ./tiles", cwd=tmp_path, status=101)
    wait_for(lambda: json.loads(http_get(f"{page}/api/failures")[1])["totals"]["failures"])
    run("sh", "-c", f"{load}; PATH={tmp_path}/usr/bin; {upload}", cwd=tmp_path / "build")
    wait_for(lambda: "sentry_app::tile_at" in http_get(page)[1])
    (alert,) = wait_for(lambda: [each for each in hook.alerts if "tile_at" in json.dumps(each)])
    assert "sentry_app::tile_at" in http_get(alert["url"])[1]
    unit.stop()


@needs("dpkg-shlibdeps", "file")
def test_the_packages_units_do_the_main_job(deb, tmp_path, topics, redis, started):
    needs = run("dpkg-deb", "--field", deb, "Depends")[0]
    assert all(
        f"lib{each}" in needs for each in ("rdkafka1", "curl", "archive", "microhttpd", "dw")
    )
    run("dpkg-deb", "--extract", deb, tmp_path)
    variables, _ = configure(tmp_path)
    variables |= {"CRASHMILL_BROKERS": topics.kafka.brokers, "CRASHMILL_REDIS": redis.address}
    variables |= {"CRASHMILL_TOPIC_PREFIX": topics.prefix, "CRASHMILL_GROUP": topics.prefix}
    variables |= {"CRASHMILL_UPLOAD_TOKEN": "token"}

    def start(name):
        return started(start_unit(tmp_path, f"crashmill-{name}", variables))

    ingester, page = start("groups"), start("page")
    result = do_main_job(topics, start("serve"), start("worker"), start("reprocess"), "token")
    check_is_shown(result, ingester, page)
    assert redis.client.dbsize()


@needs("systemd-analyze")
def test_systemd_accepts_the_units(usr, tmp_path):
    units = shutil.copytree(usr / "lib/systemd/system", tmp_path / "units")
    files = sorted(units.glob("*.service"))
    for each in files:
        each.write_text(each.read_text().replace("ExecStart=", f"ExecStart={usr}/bin/"))
    _, findings = run("systemd-analyze", "verify", "--man=no", *files)
    assert files and "crashmill" not in findings, findings


@needs("groff")
def test_the_man_page_has_every_flag(usr):
    source, _ = run("zcat", usr / "share/man/man1/crashmill.1.gz")
    page, warnings = run("groff", "-man", "-Tascii", "-P-cbou", "-ww", input=source)
    assert not warnings
    for command, flags in help_of(usr).items():
        section = re.search(rf"^   {command}\n((?: {{4}}.*\n|\n)+)", page, re.M)[1]
        for flag in flags:
            assert " ".join(flag.split()) in " ".join(section.split()), command


def completions(usr, lines):
    """What bash would offer at the end of each line."""
    script = f"source {usr}/share/bash-completion/completions/crashmill\n"
    for line in lines:
        words = ["crashmill", *line.split(" ")]
        script += f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}\n"
        script += f"_crashmill {usr}/bin/crashmill {shlex.join(words[:-3:-1])}\n"
        script += 'echo "${COMPREPLY[*]}"\n'
    offers = run("bash", "-c", script)[0].splitlines()
    return {line: set(offer.split()) for line, offer in zip(lines, offers, strict=True)}


def test_bash_completes_every_command_and_flag(usr):
    commands = help_of(usr)
    expected = {
        "": {name.split()[0] for name in commands},
        "symbol": {"symbols", "symbolicate"},
        "symbols l": {"list"},
        "--v": {"--version"},
        "worker --store s --exa": {"--exactly-once"},
        "worker --log-format ": {"text", "json"},
        "worker --log-format = j": {"json"},
        "symbolicate crash": set(),
        "nonsense --": set(),
    }
    for name, flags in commands.items():
        expected[f"{name} -"] = {"--help", *(flag.split()[0] for flag in flags)}
    assert completions(usr, list(expected)) == expected
