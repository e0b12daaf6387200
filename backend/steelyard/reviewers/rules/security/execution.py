"""Data that ends up being run: as a command, as code or as a template."""

import re

from steelyard.domain.findings import Severity
from steelyard.reviewers.rules.rule import Example, Rule
from steelyard.reviewers.rules.security.sinks import (
    CODE,
    EVERY_ARGUMENT,
    FlowRule,
    Hit,
    Sink,
    in_file,
    is_built,
    says,
)
from steelyard.syntax.flow.frames import Site
from steelyard.syntax.flow.values import CLEAN, HOLE, Label, Value

_SUBPROCESS = "subprocess.{run,call,check_call,check_output,Popen}"
_SHELL = re.compile(r"\b(sh|bash|zsh|dash|cmd|cmd\.exe|powershell)\W+[-/]c\b", re.IGNORECASE)


def _uses_shell(site: Site) -> bool:
    options = site.arguments[-1].items if site.arguments else None
    shell = site.keywords.get("shell") or (options or {}).get("shell")
    return shell is not None and shell.constant not in (False, None, 0)


def _picks_program(site: Site) -> bool:
    """With no shell, an argument is harmless unless it is the program, or the program is a shell."""
    words = [word for given in site.arguments for word in (given.items or {0: given}).values()]
    words = [word for word in words if not re.search(r"(?i)ctx|context", word.name)]
    if _SHELL.search(" ".join(word.text or HOLE for word in words)):
        return True
    return bool(words) and words[0].taint("command-injection", Label.INPUT) is not None


def _judge_command(site: Site, value: Value) -> Hit | None:
    if taint := value.taint("command-injection", Label.INPUT):
        return Hit(taint, "A command is built from request data", Severity.CRITICAL)
    taint = value.taint("command-injection", Label.STORED, Label.UNKNOWN)
    if taint is None or (site.frame.model.family == "java" and not is_built(value)):
        return None
    # Running the command that it is handed may be the function's whole purpose.
    return Hit(taint, severity=None if (value.text or "").strip(HOLE + " ") else Severity.MEDIUM)


COMMAND_INJECTION = FlowRule(
    Rule(
        id="command-injection",
        category="command-injection",
        severity=Severity.HIGH,
        message="A shell runs a command that is not a constant",
        explanation="A shell treats `;`, `|` and `$(…)` in a value as further commands. Run the "
        "program without a shell and give it a list of arguments.",
        languages=CODE,
        bad=[
            Example("python", 'import os\n\ndef ping(host):\n    os.system("ping " + host)\n'),
            Example(
                "javascript",
                "const { exec } = require('child_process');\n"
                "app.get('/ping', (req, res) => exec(`ping ${req.query.host}`));\n",
            ),
            Example(
                "go",
                "package app\n\nfunc ping(w http.ResponseWriter, r *http.Request) {\n"
                '\texec.Command("sh", "-c", "ping "+r.FormValue("host")).Run()\n}\n',
            ),
        ],
        good=[
            Example(
                "python",
                'import subprocess\n\ndef ping(host):\n    subprocess.run(["ping", "--", host])\n',
            ),
            Example(
                "python",
                'import os, shlex\n\ndef ping(host):\n    os.system("ping " + shlex.quote(host))\n',
            ),
        ],
    ),
    {
        "python": [
            Sink("os.{system,popen,popen2,popen3,popen4} create_subprocess_shell exec_command"),
            Sink("{subprocess,commands}.{getoutput,getstatusoutput}"),
            Sink(_SUBPROCESS, 0, "args", when=_uses_shell, words="shell"),
            Sink(
                f"{_SUBPROCESS} os.{{execl,execv,execvp,execlp}} create_subprocess_exec",
                when=_picks_program,
                words="\"-c\" '-c'",
            ),
        ],
        "javascript": [
            Sink("{child_process,shelljs,cp}.{exec,execSync} ^{exec,execSync}"),
            Sink(
                "{spawn,spawnSync,execFile,execFileSync,execa}",
                EVERY_ARGUMENT,
                when=lambda site: _uses_shell(site) or _picks_program(site),
            ),
        ],
        "java": [
            Sink("{Runtime,getRuntime}.exec", EVERY_ARGUMENT),
            Sink("^ProcessBuilder ProcessBuilder.command", EVERY_ARGUMENT, when=_picks_program),
        ],
        "go": [
            Sink(
                "exec.{Command,CommandContext} syscall.Exec os.StartProcess",
                EVERY_ARGUMENT,
                when=_picks_program,
            )
        ],
    },
    _judge_command,
)


def _judge_code(site: Site, value: Value) -> Hit | None:
    if taint := value.taint("code-injection", Label.INPUT):
        return Hit(taint, "Request data is run as code", Severity.CRITICAL)
    taint = value.taint("code-injection", Label.STORED, Label.UNKNOWN)
    if taint is None or site.frame.file.path.endswith(("setup.py", "conf.py")):
        return None
    # A program's own start-up files are code by design.
    is_script = re.search(r"open\.read$|read_(text|bytes)$", value.name) or says(
        r"compile\(.*\.read\("
    )(site)
    return Hit(taint, "A file is run as code", Severity.LOW) if is_script else Hit(taint)


def _has_input(site: Site) -> bool:
    return any(argument.has(Label.INPUT) for argument in site.arguments)


CODE_INJECTION = FlowRule(
    Rule(
        id="code-injection",
        category="code-injection",
        severity=Severity.HIGH,
        message="A value that is not a constant is run as code",
        explanation="Whoever controls this text can do anything that the program can. Parse it as "
        "data instead (`json`, `ast.literal_eval`), or look the operation up in a fixed table.",
        languages=CODE,
        bad=[
            Example("python", "def calculate(expression):\n    return eval(expression)\n"),
            Example("javascript", "function calculate(text) {\n  return eval(text);\n}\n"),
            Example(
                "java",
                "class Calculator {\n  Object run(ScriptEngine engine, String text) {\n"
                "    return engine.eval(text);\n  }\n}\n",
            ),
        ],
        good=[
            Example("python", "import ast\n\ndef read(text):\n    return ast.literal_eval(text)\n"),
            Example("python", "def infer(model):\n    model.eval()\n    return eval('1 + 1')\n"),
        ],
    ),
    {
        "python": [
            Sink("^{,builtins.}{eval,exec}"),
            Sink(
                "^{compile,__import__} import_module {pandas,ImageMath}.eval runpy.run_path",
                when=lambda site: _has_input(site) and site.arguments[0].text is None,
                words="",
            ),
        ],
        "javascript": [
            Sink("^{,window.,global.,globalThis.}eval ^vm.{runInContext,runInNewContext}"),
            Sink("^vm.{runInThisContext,Script,compileFunction}"),
            Sink("^Function", -1),
            Sink(
                "^{setTimeout,setInterval}",
                when=lambda site: is_built(site.argument(0) or CLEAN),
                words="",
            ),
            Sink("^require mathjs.{eval,evaluate}", when=_has_input, words=""),
        ],
        "java": [
            Sink("{ScriptEngine,getEngineByName,getEngineByExtension}.eval GroovyShell.evaluate"),
            Sink("parseExpression Ognl.getValue MVEL.eval", when=_has_input, words=""),
        ],
    },
    _judge_code,
)


def _judge_template(_: Site, value: Value) -> Hit | None:
    if taint := value.taint("template-injection", Label.INPUT):
        return Hit(taint, "A template is built from request data", Severity.CRITICAL)
    taint = value.taint("template-injection", Label.STORED, Label.ERROR, Label.UNKNOWN)
    return Hit(taint) if taint and is_built(value) else None


TEMPLATE_INJECTION = FlowRule(
    Rule(
        id="template-injection",
        category="template-injection",
        severity=Severity.HIGH,
        message="A template's source is built from a value that is not a constant",
        explanation="A template engine runs whatever stands in `{{ }}`, so a value pasted into the "
        "source can run code. Keep the source constant and pass the value in as a variable.",
        languages=CODE,
        bad=[
            Example(
                "python",
                "from flask import render_template_string, request\n\ndef hello():\n"
                "    return render_template_string(f\"Hello {request.args['name']}\")\n",
            )
        ],
        good=[
            Example(
                "python",
                "from flask import render_template_string, request\n\ndef hello():\n"
                "    return render_template_string('Hello {{ n }}', n=request.args['name'])\n",
            )
        ],
    ),
    {
        "python": [
            Sink(
                "render_template_string {jinja2,template,mako}.Template bottle.template",
                0,
                "source",
            ),
            Sink("from_string", when=in_file(r"[jJ]inja|django\.template")),
        ],
        "javascript": [
            Sink(
                "{ejs,pug,nunjucks,mustache,Mustache}.{render,renderString}",
                words="ejs pug nunjucks",
            ),
            Sink("{ejs,pug,handlebars,Handlebars}.compile {lodash,underscore,_}.template"),
        ],
        "java": [Sink("{Velocity,VelocityEngine}.evaluate", -1), Sink("Jinjava.render", words="")],
        "go": [Sink("{template,text/template}.New.{,*.}Parse", words="")],
    },
    _judge_template,
)
