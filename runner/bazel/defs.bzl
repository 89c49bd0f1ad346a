"""Runs lit and FileCheck tests with litrun, as one Bazel test that can be sharded."""

# Tools that Bazel built find their own runfiles through these.
_RUNFILES_VARIABLES = ["RUNFILES_DIR", "TEST_SRCDIR", "TEST_WORKSPACE"]

def _quoted(words):
    return " ".join(["'" + word.replace("'", "'\\''") + "'" for word in words])

def _runfile(file):
    """The file's path from where a test starts. The dot keeps it from being read as a flag."""
    return "./" + file.short_path

def _programs(tools):
    """The programs among the targets' files. RUN lines call them by name, so names must differ."""
    by_name = {}
    for tool in tools:
        info = tool[DefaultInfo]
        executable = info.files_to_run.executable
        for program in [executable] if executable else info.files.to_list():
            other = by_name.setdefault(program.basename, program)
            if other != program:
                fail("two tools have one name: {} and {}".format(other.owner, program.owner))
    return by_name.values()

def _reserved_cores(tags):
    """Bazel sets aside one core for each shard, unless a tag such as `cpu:4` asks for more."""
    counts = [tag.removeprefix("cpu:") for tag in tags if tag.startswith("cpu:")]
    return counts[0] if counts else "1"

def _litrun_test(ctx):
    if not ctx.files.srcs:
        fail("srcs names no files")
    programs = _programs(ctx.attr.tools)

    # A suite can have more tests than a command line has room for.
    test_list = ctx.actions.declare_file(ctx.label.name + ".tests")
    ctx.actions.write(test_list, "".join([_runfile(test) + "\n" for test in ctx.files.srcs]))

    arguments = ["--workers=" + _reserved_cores(ctx.attr.tags), "@" + _runfile(test_list)]
    arguments += ["--pass-env=" + name for name in _RUNFILES_VARIABLES + ctx.attr.env.keys()]
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.expand_template(
        template = ctx.file._script,
        output = script,
        is_executable = True,
        substitutions = {
            "@LITRUN@": _quoted([_runfile(ctx.executable.litrun)]),
            "@TOOLS@": _quoted([_runfile(program) for program in programs]),
            "@ARGUMENTS@": _quoted(arguments),
        },
    )

    inputs = [ctx.attr.litrun] + ctx.attr.srcs + ctx.attr.data + ctx.attr.tools
    runfiles = ctx.runfiles(
        files = [ctx.executable.litrun, test_list] + programs,
        transitive_files = depset(transitive = [target[DefaultInfo].files for target in inputs]),
    ).merge_all([target[DefaultInfo].default_runfiles for target in inputs])
    environment = {
        name: ctx.expand_location(value, ctx.attr.data + ctx.attr.tools)
        for name, value in ctx.attr.env.items()
    }
    return [
        DefaultInfo(executable = script, runfiles = runfiles),
        RunEnvironmentInfo(environment = environment),
    ]

litrun_test = rule(
    implementation = _litrun_test,
    test = True,
    doc = "Runs `srcs` with litrun. `args` are litrun's flags, and `shard_count` splits the tests.",
    attrs = {
        "srcs": attr.label_list(
            doc = "The test files.",
            allow_files = True,
            mandatory = True,
        ),
        "data": attr.label_list(
            doc = "The suite's configuration, and every other file that the tests read.",
            allow_files = True,
        ),
        "tools": attr.label_list(
            doc = "Programs that RUN lines call by name. A `python3` here is the one that configs may use.",
            allow_files = True,
        ),
        "env": attr.string_dict(
            doc = "Variables for configs and RUN lines. `$(rootpath LABEL)` is expanded.",
        ),
        "litrun": attr.label(
            doc = "The litrun program.",
            allow_files = True,
            executable = True,
            cfg = "target",
            mandatory = True,
        ),
        "_script": attr.label(default = "run_test.sh", allow_single_file = True),
    },
)
