"""The request chooses where the server reads, writes, connects or sends the browser."""

import re

from steelyard.domain.findings import Severity
from steelyard.reviewers.rules.rule import Example, Rule
from steelyard.reviewers.rules.security.sinks import (
    CODE,
    EVERY_ARGUMENT,
    RECEIVER,
    FlowRule,
    Hit,
    Judge,
    Sink,
    assigned,
    called,
    from_request,
)
from steelyard.reviewers.rules.security.xss import EXPRESS_RESPONSE
from steelyard.syntax.flow.frames import Site
from steelyard.syntax.flow.values import Label, Value

# Once the host is settled, or the address is plainly a local path, the rest cannot change where to.
_FIXED_HOST = re.compile(r"\w+://[^/\0?#]+[/?#]|/[^/\\\0]|[\w.-]*[/?#](?<!:/)(?<!^/)|\0+/\w|\0+\?")
_OWN_ADDRESS = re.compile(r"request\.(url|path|full_path|get_full_path|uri|base_url|rel_url)$")


def _chooses_host(category: str) -> Judge:
    def judge(_: Site, value: Value) -> Hit | None:
        taint = value.taint(category, Label.INPUT)
        if taint is None or _OWN_ADDRESS.search(taint.origin):
            return None
        # A leading hole is a base address from the settings, unless it is the only one.
        fixed = _FIXED_HOST.match(value.text or "")
        is_base = fixed and fixed[0][0] == "\0"
        return (
            None if fixed and not (is_base and (value.text or "").count("\0") == 1) else Hit(taint)
        )

    return judge


def _is_path(site: Site) -> bool:
    return "Path" in site.receiver.name or site.receiver.name.endswith(("joinpath", "resolve"))


def _sets_location(site: Site) -> bool:
    return bool(site.arguments) and (site.arguments[0].text or "").lower() == "location"


def _has_no_root(site: Site) -> bool:
    return "root" not in (site.arguments[-1].items or {}) if site.arguments else False


PATH_TRAVERSAL = FlowRule(
    Rule(
        id="path-traversal",
        category="path-traversal",
        severity=Severity.HIGH,
        message="A file's path is built from request data",
        explanation="`../` or a leading `/` in the value reaches any file that the server can. Keep "
        "only the last part of the name, or resolve the path and check that it is in the folder.",
        languages=CODE,
        bad=[
            Example(
                "python",
                "@app.route('/read')\ndef read():\n"
                "    return open(os.path.join('files', request.args['name'])).read()\n",
            )
        ],
        good=[
            Example(
                "python",
                "@app.route('/read')\ndef read():\n"
                "    name = os.path.basename(request.args['name'])\n"
                "    return open(os.path.join('files', name)).read()\n",
            )
        ],
    ),
    {
        "python": [
            Sink("^{open,file,execfile} {io,os,codecs,aiofiles,gzip,bz2,lzma}.open", 0, "file"),
            Sink(
                "{tarfile,TarFile}.open {TarFile,BZ2File,GzipFile,LZMAFile} TarFile.{bz2open,gzopen}"
            ),
            Sink("os.{remove,unlink,rmdir,listdir,scandir,walk,chmod} shutil.rmtree glob.glob"),
            Sink("os.{rename,replace} shutil.{copy,copy2,copyfile,copytree,move}", EVERY_ARGUMENT),
            Sink("send_file send_from_directory {fastapi*,starlette*,web}.FileResponse", 0, "path"),
            Sink("save", when=lambda site: "files" in site.receiver.name),
            Sink("{read_text,read_bytes,write_text,write_bytes,iterdir}", RECEIVER),
            Sink("{open,unlink,touch}", RECEIVER, when=_is_path),
            Sink("{glob,rglob}", when=_is_path),
        ],
        "javascript": [
            Sink(
                "{fs,fs.promises,fs-extra}.{readFile,writeFile,appendFile,unlink,readdir,rm}{,Sync}"
            ),
            Sink("{fs,fs-extra}.{createReadStream,createWriteStream,open,openSync}"),
            Sink(EXPRESS_RESPONSE + "{sendFile,download}", when=_has_no_root),
        ],
        "java": [
            Sink("^{File,FileInputStream,FileOutputStream,FileReader,FileWriter}", EVERY_ARGUMENT),
            Sink("^{RandomAccessFile,FileSystemResource}"),
            Sink("Files.{readAllBytes,readAllLines,readString,write,writeString,delete,lines}"),
            Sink("Files.{newInputStream,newOutputStream,newBufferedReader,newBufferedWriter}"),
        ],
        "go": [
            Sink("{os,ioutil}.{Open,OpenFile,Create,ReadFile,WriteFile,Remove,RemoveAll,ReadDir}"),
            Sink("{gin,echo}.Context.File"),
            Sink("http.ServeFile", 2),
        ],
    },
    from_request("path-traversal"),
    needs_request=True,
)


def _judge_extraction(site: Site, _: Value) -> Hit | None:
    checks = re.search(r"filter=|members=|realpath|commonpath|is_relative_to", site.frame.source)
    return None if checks else Hit()


UNSAFE_EXTRACTION = FlowRule(
    Rule(
        id="unsafe-archive-extraction",
        category="path-traversal",
        severity=Severity.MEDIUM,
        message="A tar archive is extracted without a filter",
        explanation="A member named `../x`, or a link, writes outside the folder. Pass "
        '`filter="data"`.',
        languages=("python",),
        bad=[Example("python", "def unpack(path):\n    tarfile.open(path).extractall('out')\n")],
        good=[
            Example(
                "python",
                "def unpack(path):\n    tarfile.open(path).extractall('out', filter='data')\n",
            )
        ],
    ),
    {"python": [called("tarfile.*.extractall")]},
    _judge_extraction,
)

SSRF = FlowRule(
    Rule(
        id="ssrf",
        category="ssrf",
        severity=Severity.HIGH,
        message="The server fetches an address that the request chooses",
        explanation="A client can make the server call internal services, or the cloud's metadata "
        "service, and read their answers. Check the host against a fixed list.",
        languages=CODE,
        bad=[Example("python", "def preview():\n    return requests.get(request.args['url'])\n")],
        good=[
            Example(
                "python",
                "def preview():\n"
                "    return requests.get('https://api.example.com/items/' + request.args['id'])\n",
            )
        ],
    ),
    {
        "python": [
            Sink(
                "{requests,httpx,requests.Session,Client,AsyncClient,ClientSession}"
                ".{get,post,put,patch,delete,head,options}",
                0,
                "url",
            ),
            Sink("{requests,httpx,Session,PoolManager,ClientSession,urllib3}.request", 1, "url"),
            Sink(
                "urlopen urlretrieve {*HTTPClient}.fetch {HTTPConnection,HTTPSConnection}", 0, "url"
            ),
            Sink("HTTP*Connection.{request,putrequest}", 1, "url"),
            Sink("socket.connect socket.create_connection build_opener.open"),
        ],
        "javascript": [
            Sink("^{fetch,node-fetch,axios,got,request} ^{http,https}.{get,request} page.goto"),
            Sink("^{axios,got,request,superagent,needle}.{get,post,put,delete,head}"),
        ],
        "java": [
            Sink("URL.{openConnection,openStream,getContent}", RECEIVER),
            Sink("^{HttpGet,HttpPost} HttpRequest.newBuilder{,.uri} Jsoup.connect"),
            Sink("RestTemplate.{getForObject,getForEntity,postForObject,postForEntity,exchange}"),
        ],
        "go": [
            Sink("http.{,Client.,DefaultClient.}{Get,Post,Head,PostForm}"),
            Sink("http.NewRequest net.Dial", 1),
            Sink("http.NewRequestWithContext", 2),
        ],
    },
    _chooses_host("ssrf"),
    needs_request=True,
)

OPEN_REDIRECT = FlowRule(
    Rule(
        id="open-redirect",
        category="open-redirect",
        severity=Severity.MEDIUM,
        message="A redirect goes to an address that the request chooses",
        explanation="A link to this site can then land its visitor on any other, which lends "
        "phishing its credit. Accept only local paths, or hosts from a fixed list.",
        languages=CODE,
        bad=[Example("python", "def leave():\n    return redirect(request.args['next'])\n")],
        good=[
            Example(
                "python",
                "def leave():\n    target = request.args['next']\n"
                "    if not is_safe_url(target):\n        abort(400)\n    return redirect(target)\n",
            )
        ],
    ),
    {
        "python": [
            Sink("redirect {HttpResponseRedirect,HttpResponsePermanentRedirect}"),
            Sink("RedirectResponse", 0, "url"),
            Sink("{HTTPFound,HTTPSeeOther,HTTPTemporaryRedirect}", 0, "location"),
            Sink("{send_header,set_header}", 1, when=_sets_location),
            assigned("Location"),
        ],
        "javascript": [
            Sink(EXPRESS_RESPONSE + "{redirect,location} ^ctx.redirect", -1),
            Sink("location.{assign,replace}"),
            assigned("location.href window.location"),
        ],
        "java": [
            Sink("sendRedirect ^RedirectView"),
            Sink("{setHeader,addHeader}", 1, when=_sets_location),
        ],
        "go": [Sink("http.Redirect", 2), Sink("{gin,echo}.Context.Redirect", 1)],
    },
    _chooses_host("open-redirect"),
    needs_request=True,
)
