from tests.security.marked import assert_as_marked


def test_a_function_that_another_file_registers_is_a_route():
    assert_as_marked(
        {
            "shop/app.py": """
                from shop import pages
                from .views import greet as hello
                app.add_url_rule("/page/<name>", view_func=cached(pages.show))
                app.add_url_rule("/n/<int:name>", "numbered", pages.numbered)
                app.add_url_rule("/hi/<who>", "hi", hello)
                # app.add_url_rule("/old/<name>", view_func=pages.retired)
            """,
            "shop/pages.py": """
                def show(name):
                    open("pages/" + name)  # <- path-traversal
                def numbered(name):
                    open(f"pages/{name}")
                def retired(name):
                    open("pages/" + name)
            """,
            "shop/views/__init__.py": "from .greetings import greet",
            "shop/views/greetings.py": """
                def greet(who):
                    return "Hello " + who  # <- xss
            """,
            "tools/pages.py": """
                def show(name):
                    open("pages/" + name)
            """,
        }
    )


def test_tables_of_routes():
    assert_as_marked(
        {
            "urls.py": """
                import exports
                urlpatterns = [
                    path("f/<path:name>", exports.download),
                    path("p/<int:pk>/<tag>", exports.Preview.as_view()),
                ]
            """,
            "server.py": """
                import tornado.web
                from aiohttp import web
                from starlette.routing import Route
                from exports import Files, by_aiohttp, by_starlette
                tornado.web.Application([(r"/f/(.*)", Files)])
                app.add_routes([web.get("/a", by_aiohttp)])
                routes = [Route("/s", endpoint=by_starlette)]
            """,
            "exports.py": """
                from base import Base
                def download(req, name, folder="files"):
                    open(folder)
                    open("/srv/" + name)  # <- path-traversal
                class Preview(Base):
                    def get(self, request, tag):
                        open(tag)  # <- path-traversal
                    def load(self, name):
                        open(name)
                class Files(Base):
                    def get(self, name):
                        open(name)  # <- path-traversal
                async def by_aiohttp(req):
                    open(req.match_info["name"])  # <- path-traversal
                async def by_starlette(req):
                    open(req.path_params["name"])  # <- path-traversal
            """,
        }
    )


def test_connexion_handlers_are_named_by_the_description_which_also_guards_them():
    assert_as_marked(
        {
            "app.py": "app = Flask(__name__)\nconnexion.App(__name__).add_api('api.yml')",
            "api.yml": """
                paths:
                  /reports/{name}:
                    get:
                      operationId: ops.reports.read
                    delete:
                      x-openapi-router-controller: ops.reports
                      operationId: delete
            """,
            "ops/reports.py": """
                def read(name):
                    open(name)  # <- path-traversal
                    return "sent as JSON: " + name
                def delete(body, user):
                    open(user)
                    requests.post(body["url"])  # <- ssrf
                    Report.query.delete()
                def internal(name):
                    open(name)
            """,
        }
    )


def test_wsgi_and_python_2():
    assert_as_marked("""
        import cgi, urllib2
        def application(env, start_response):
            urllib2.urlopen(env["wsgi.input"].read())  # <- ssrf
            open(env["SCRIPT_FILENAME"])
            return ["<p>%s</p>" % env["PATH_INFO"]]  # <- xss
        def script():
            name = cgi.FieldStorage().getvalue("name")
            print "<h1>%s</h1>" % name  # <- xss
            print "<h1>%s</h1>" % cgi.escape(name)
            exec "x = " + name  # <- code-injection
    """)


def test_fastapi_holds_values_to_their_annotations():
    assert_as_marked(
        {
            "kinds.py": """
                Root = Annotated[str, Depends(settings)]
                Folder = Annotated[str, Depends(folder)]
                class Kind(str, Enum):
                    a = "a"
                class Job(BaseModel):
                    name: str
                    retries: int
                def folder(name: str, again=Depends(folder)):
                    return name
                def account(token: str):
                    return directory.look_up(token)
            """,
            "app.py": """
                from fastapi import Depends
                from kinds import Folder, Job, Kind, Root, account
                @app.post("/jobs")
                def add(job: Job, kind: Kind, root: Root, folder: Folder, me=Depends(account)):
                    open(f"{root}/{kind.value}/{job.retries}/{me.home}")
                    open(job.name)  # <- path-traversal
                    open(folder)  # <- path-traversal
            """,
        }
    )


def test_django_class_based_views():
    assert_as_marked(
        {
            "urls.py": 'urlpatterns = [path("<int:pk>/<tag>", Edit.as_view())]',
            "views.py": """
                from django.shortcuts import redirect
                from django.views.generic import FormView
                class Edit(FormView):
                    def get_queryset(self):
                        open(f"{self.kwargs['pk']}")
                        open(self.kwargs["tag"])  # <- path-traversal
                        Post.objects.extra(select={"a": self.kwargs["tag"]})  # <- sql-injection
                        Post.objects.extra(select={"a": self.column})
                        format_html(f"<b>{self.kwargs['tag']}</b>")  # <- xss
                        format_html("<b>{}</b>", self.kwargs["tag"])
                    def get_success_url(self):
                        return self.request.GET["next"]  # <- open-redirect
                    def post(self, request, pk):
                        get_object_or_404(Order, user=self.request.user, pk=pk)
                        open("media/" + request.FILES["file"].name)
                        return redirect(Post(title=request.POST["title"]))
            """,
        }
    )


def test_express_controllers():
    assert_as_marked(
        {
            "services/users.js": "exports.find = (name) => cache.get(name);",
            "controllers/users.js": """
                const mongoose = require('mongoose');
                const service = require('../services/users');
                const User = require('../models/user');
                const run = util.promisify(require('child_process').exec);
                exports.show = ({ query }, res) => res.render(query.page); // <- path-traversal
                exports.add = async (req, res) => {
                  new User(req.body); // <- mass-assignment
                  User.create({ ...req.body }); // <- mass-assignment
                  new Summary(req.body);
                  service.find(req.body.name);
                  await run('ping ' + req.body.host); // <- command-injection
                  axios({ url: req.body.url }); // <- ssrf
                  axios({ url: 'https://example.com/a', data: req.body });
                  const search = new URL('https://example.com/search');
                  search.searchParams.set('q', req.query.q);
                  fetch(search);
                  fs.unlink(req.file.path);
                  fs.rename(req.file.path, req.file.originalname); // <- path-traversal
                  db.query(`SELECT * FROM t LIMIT ${+req.query.n} OFFSET ${req.query.page - 1}`);
                  db.query(`SELECT * FROM t WHERE id IN (${req.body.ids.map(Number).join()})`);
                  res.send(req.body);
                };
            """,
        }
    )
