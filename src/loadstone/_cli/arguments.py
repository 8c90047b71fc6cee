"""The command line's grammar. It imports nothing heavy, so that --help is quick."""

from __future__ import annotations

import argparse

from loadstone import __version__

_STATUSES = "Exit status: 0 ok, 1 fails, 2 a wrong call, 3 unknown, 4 a fault of loadstone's."


_SETTING = {
    "--after": ("X", "loaded before it: torch, tensorflow or a library"),
    "--bare": (None, "assume nothing loaded before, even for a file of an installed package"),
    "--host": ("PROGRAM", "this program loads the library, not Python"),
    "--search": ("DIR", "one more place to look for what is missing"),
    "--cuda": (None, "CUDA is wanted, so its absence is an error"),
    "--gpu": ("sm_NN", "judge the GPU code for this card, not for the machine's"),
    "--timeout": ("SECONDS", "how long a real load may take (default: 60)"),
}


def _add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json", "markdown"), default="text", help="the form of the output")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="short for --format json")


def _add_python(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python", metavar="PATH", help="the interpreter to examine (default: the active environment's, else our own)"
    )


def _add_setting(parser: argparse.ArgumentParser, *names: str) -> None:
    """The options that say in which process a target is judged."""
    _add_python(parser)
    for name in names:
        metavar, text = _SETTING[name]
        if metavar is None:
            parser.add_argument(name, action="store_true", help=text)
        elif name in ("--after", "--search"):
            parser.add_argument(name, metavar=metavar, action="append", default=[], help=text)
        else:
            parser.add_argument(name, metavar=metavar, type=float if name == "--timeout" else str, help=text)


def _add_check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", help="wheels, folders or files (default: the environment)")
    parser.add_argument(
        "--ignore", metavar="CAUSE", action="append", default=[], help="leave out this cause's findings"
    )
    _add_setting(parser, "--after", "--search", "--cuda", "--gpu")
    _add_format(parser)


def _add_fix(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", nargs="?", help="a path or an import name, as for why")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--apply", action="store_true", help="make the repair, and keep it if a real load then works")
    add("--undo", action="store_true", help="take the target's repair back")
    add("--list", action="store_true", help="show the repairs that have been made")
    _add_setting(parser, "--after", "--bare", "--host", "--search", "--cuda", "--timeout")
    _add_format(parser)


def _add_why(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="a path, which is not run; or an import name, imported in a child process")
    _add_setting(parser, "--after", "--bare", "--host", "--search", "--cuda", "--gpu", "--timeout")
    add("--load-flags", metavar="F", action="append", help="the load call's flags: global, lazy, or a Windows winmode")
    add("--confirm", action="store_true", help="also load it for real in a child process, and try the fixes")
    add("--tree", action="store_true", help="show every library and the rule that found it")
    add("--plan", action="store_true", help="print only the load plan, a step to a line")
    _add_format(parser)


def _add_causes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="the cause to explain")
    _add_format(parser)


def _add_target(parser: argparse.ArgumentParser) -> None:
    _add_python(parser)
    parser.add_argument("--framework", choices=("torch", "tensorflow"), help="default: the one in use")
    parser.add_argument("--name", help="the name of the module or library")
    parser.add_argument("--program", action="store_true", help="for a program on libtorch, not an extension")
    parser.add_argument("--cuda", action="store_true", help="with CUDA's headers and libraries")
    _add_format(parser)


def _add_build(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", metavar="SOURCE", nargs="+", help="C++ and CUDA files; the first gives the default name")
    add("-o", "--output", metavar="DIR", default=".", help="where to put the result (default: here)")
    add("-I", dest="include", metavar="DIR", action="append", default=[], help="a folder of headers")
    for name, tool in (("cflag", "the C++ compiler"), ("nvcc-flag", "nvcc"), ("ldflag", "the linker")):
        add(f"--{name}", metavar="FLAG", action="append", default=[], help=f"for {tool}; write --{name}=-x")
    add("-v", "--verbose", action="store_true", help="show the toolchain and each command")
    _add_target(parser)


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cflags", action="store_true", help="the C++ compiler's flags")
    add("--nvcc-flags", action="store_true", help="nvcc's flags")
    add("--libs", action="store_true", help="the linker's flags, which go after the objects")
    add("--for", dest="tool", choices=("shell", "make", "cmake", "cargo"), default="shell", help="how to spell them")
    add("--toolchain", action="store_true", help="instead, list the tools that were found and chosen")
    add("--cmake-dir", action="store_true", help="instead, print the folder of the CMake package")
    _add_target(parser)


def _add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "dir", "prune"), default="list")
    parser.add_argument(
        "--older-than", metavar="DAYS", type=float, default=0, help="prune only what is unused this long"
    )
    _add_format(parser)


def _add_explain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", nargs="?", default="-", help="a file (default: standard input)")
    parser.add_argument("--log-only", action="store_true", help="look at no file of this machine")
    _add_python(parser)
    _add_format(parser)


def _add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--report", metavar="FILE", help="also write the report there, as JSON")
    add("--python", dest="named_python", metavar="PATH", help="the interpreter to examine (default: the command's)")
    add("--sanitize", action="store_true", help="after an illegal memory access, rerun under compute-sanitizer")
    add("words", metavar="-- COMMAND", nargs=argparse.REMAINDER, help="the command and its arguments")
    parser.set_defaults(python=None)


def _add_bundle(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="the path of a program, library or extension")
    add("-o", "--output", metavar="DIR", required=True, help="the folder to copy into")
    _add_setting(parser, "--search", "--host", "--bare")
    _add_format(parser)


_COMMANDS = (
    ("why", "say whether a library, module or program will load, and if not, why", _add_why),
    ("explain", "find the root cause in a build log or traceback", _add_explain),
    ("run", "run a command unchanged, and explain it if it fails", _add_run),
    ("check", "audit every native file of the environment, or of wheels and folders", _add_check),
    ("fix", "show a lasting repair, make it, or take it back", _add_fix),
    ("bundle", "copy a binary with all that it needs, libraries opened at run time too", _add_bundle),
    ("build", "build an extension ahead of time", _add_build),
    ("flags", "print compile and link flags for another build system", _add_flags),
    ("cache", "show the build cache, or prune what is not in use", _add_cache),
    ("causes", "list the causes, or explain one", _add_causes),
)


def make_parser() -> argparse.ArgumentParser:
    description = "Builds native extensions for PyTorch and TensorFlow, and names the cause when one will not load."
    parser = argparse.ArgumentParser(prog="loadstone", description=description, epilog=_STATUSES, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"loadstone {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary, add_options in _COMMANDS:
        text = summary[0].upper() + summary[1:] + "."
        add_options(commands.add_parser(name, help=summary, description=text, epilog=_STATUSES, allow_abbrev=False))
    return parser
