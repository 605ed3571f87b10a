"""The `wmo` shell: output, errors and exit statuses, whatever the command."""

import pytest


@pytest.fixture(autouse=True)
def commands(install):
    install(
        "tools",
        """
        from wmo_core import UsageError, WmoError, positive

        ERRORS = {
            "usage": UsageError("no such file. Check the path."),
            "failure": WmoError("the endpoint is down."),
            "bug": KeyError("oops"),
            "ctrl-c": KeyboardInterrupt(),
        }

        class Greet:
            def configure(self, parser):
                parser.add_argument("who")
                parser.add_argument("--times", type=positive(int), default=1)

            def run(self, args):
                print("thinking")
                if args.who in ERRORS:
                    raise ERRORS[args.who]
                if args.who != "nobody":
                    return Report({"root": str(args.root)}, f"Hello, {args.who}")

        @hookimpl
        def wmo_commands():
            return [Component("greet one", "acme_tools:Greet", "Say hello.")]
        """,
    )


def test_json_is_all_that_stdout_holds(wmo):
    ran = wmo("greet", "one", "Ada", "--json", "--root", "elsewhere")
    assert (ran.status, ran.json) == (0, {"root": "elsewhere"})
    assert "thinking" in ran.err


def test_help_lists_a_plugins_command_and_a_group_lists_only_its_own(wmo):
    assert "Say hello." in wmo("--help").out
    assert wmo("greet", "--json").json == {"greet one": "Say hello."}
    assert "--times" in wmo("greet", "one", "--help").out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("gret one", 2, 'unknown command "gret". Did you mean "greet"?'),
        ("greet noe", 2, 'Did you mean "greet one"?'),
        ("--plugin", 2, 'Did you mean "--plugins"?'),
        ("greet one", 2, "required: who"),
        ("greet one Ada --time 2", 2, 'Did you mean "--times"?'),
        ("greet one Ada --times 0", 2, "not a whole number above zero"),
        ("greet one usage", 2, "error: no such file. Check the path."),
        ("greet one failure", 1, "error: the endpoint is down."),
        ("greet one bug", 1, "KeyError: 'oops'\nRun again with --debug"),
        ("greet one nobody", 1, "must return a Report"),
        ("greet one ctrl-c", 130, "Interrupted."),
    ],
)
def test_an_error_is_two_lines_at_most_with_its_exit_status(wmo, line, status, message):
    ran = wmo(*line.split())
    assert ran.status == status
    assert message in ran.err
    assert len(ran.err.splitlines()) <= 2


def test_debug_adds_the_traceback(wmo):
    assert "Traceback" in wmo("greet", "one", "bug", "--debug").err


def test_a_reports_text_cannot_steer_the_terminal(wmo):
    assert "Hello, \\x1b[2J" in wmo("greet", "one", "\x1b[2J").out


def test_the_version_names_the_plugin_api(wmo):
    assert wmo("--version").out.endswith(", plugin API 1\n")


def test_help_groups_commands_by_job_with_the_main_path_first(install, wmo):
    components = "[Component('runs tag', 'x:y', 'Tag a run.')]"
    install("tags", f"@hookimpl\ndef wmo_commands():\n    return {components}")
    sections = {}
    for section in wmo("--help").out.split("\n\n")[2:-1]:
        heading, *rows = section.splitlines()
        sections[heading] = [row.strip().split("  ")[0] for row in rows]
    assert next(iter(sections.values()))[:3] == ["demo", "build", "audit"]
    assert "runs tag" in sections["See what a run did, and take its result:"]
    assert sections["From other plugins:"] == ["greet one"]
    listed = [name for names in sections.values() for name in names]
    assert sorted(listed) == sorted(wmo("--help", "--json").json)
