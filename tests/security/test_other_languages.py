import pytest

from tests.security.marked import assert_as_marked, findings_in


@pytest.mark.parametrize("extension", ["js", "ts", "tsx"])
def test_express(extension):
    assert_as_marked(
        {
            f"app.{extension}": """
                import { execFile, execSync } from "node:child_process";
                import fs from "fs/promises";
                import * as path from "path";
                import users, { byName } from "./store/users";
                const _ = require("lodash");

                app.get("/a", async (req, res) => {
                  const { name, id: key = 1 } = req.query;
                  await byName(name);
                  await users.remove(key);
                  execFile("ls", [name]);
                  execSync("ls " + name); // <- command-injection
                  /a/.exec(name);
                  await fs.readFile(path.join(__dirname, name)); // <- path-traversal
                  await fs.readFile(path.join(__dirname, path.basename(name)));
                  res.sendFile(name, { root: "files" });
                  await fetch(name); // <- ssrf
                  new RegExp(name); // <- regex-blow-up
                  _.merge({}, req.body); // <- prototype-pollution
                  res.send({ name });
                  res.status(404).send("No " + name); // <- xss
                  req.body.names.forEach((one) => eval(one)); // <- code-injection
                  if (!PAGES.includes(req.query.to)) return res.redirect(name); // <- open-redirect
                  res.redirect(req.query.to);
                });

                app.post("/b", function (req, res) {
                  let body = "";
                  req.on("data", (chunk) => { body += chunk; });
                  req.on("end", () => fs.unlink(body)); // <- path-traversal
                  try { work(); } catch (error) {
                    res.status(500).json({ why: error.message }); // <- error-shown-to-client
                  }
                });
            """,
            f"store/users.{extension}": """
                export async function byName(name) {
                  return pool.query(`SELECT * FROM t WHERE a = '${name}'`); // <- sql-injection
                }
                export default {
                  remove(key) { return require("fs").rmSync(key); }, // <- path-traversal
                };
            """,
        }
    )


def test_commonjs_and_the_browser():
    assert_as_marked(
        {
            "routes.js": """
                const files = require("./files");
                module.exports = (app) => app.get("/", (req, res) => files.read(req.params.name));
            """,
            "files.js": """
                const fs = require("fs");
                exports.read = (name) =>
                  new Promise((done) => fs.readFile(name, done)); // <- path-traversal
            """,
            "view.tsx": """
                export const Note = ({ text }: Props) => (
                  <p dangerouslySetInnerHTML={{ __html: text }} /> // <- dom-xss
                );
                export const Clean = ({ text }: Props) => (
                  <p dangerouslySetInnerHTML={{ __html: DOMPurify.sanitize(text) }} />
                );
            """,
            "page.html": """
                <p>{# {{ old|safe }} #}</p>
                <script>
                  const given = new URLSearchParams(location.search).get("q");
                  document.write("<b>" + given + "</b>"); // <- dom-xss
                  panel.innerHTML = "<b>{{ fixed }}</b>";
                </script>
                {% autoescape off %}{{ note }} <!-- <- unescaped-template-output -->
            """,
        }
    )


def test_spring_and_servlets():
    assert_as_marked(
        {
            "web/Reports.java": """
                @RestController
                class Reports {
                  private final Archive archive;

                  @GetMapping("/a")
                  String show(@RequestParam String name, @PathVariable long id) throws Exception {
                    archive.open(name);
                    jdbc.queryForList("SELECT * FROM t WHERE id = " + id);
                    StringBuilder sql = new StringBuilder("SELECT * FROM t WHERE a = '");
                    sql.append(name).append("'");
                    jdbc.queryForList(sql.toString()); // <- sql-injection
                    new ProcessBuilder("ls", name).start();
                    Runtime.getRuntime().exec("ls " + name); // <- command-injection
                    new java.net.URL(name).openStream(); // <- ssrf
                    String token = Long.toString(new Random().nextLong()); // <- weak-randomness
                    return "redirect:" + name; // <- open-redirect
                  }

                  void doPost(HttpServletRequest in, HttpServletResponse out) throws Exception {
                    PrintWriter page = out.getWriter();
                    Map<String, String> values = new HashMap<>();
                    values.put("theirs", in.getParameter("q"));
                    values.put("ours", "fixed");
                    List<String> all = new ArrayList<>();
                    all.add("fixed");
                    all.add(in.getParameter("q"));
                    page.println(all.get(0));
                    page.println(all.get(1)); // <- xss
                    Random secure = new SecureRandom();
                    long token = secure.nextLong();
                    page.println(values.get("ours"));
                    page.println(Encode.forHtml(values.get("theirs")));
                    page.println(values.get("theirs")); // <- xss
                    var sent = new ObjectInputStream(in.getInputStream());
                    sent.readObject(); // <- unsafe-deserialization
                    factory.newDocumentBuilder().parse(in.getInputStream()); // <- xxe
                    Cipher.getInstance("AES/ECB/PKCS5Padding"); // <- weak-cipher
                    Cipher.getInstance("RSA/ECB/OAEPPadding");
                  }
                }
            """,
            "files/Archive.java": "interface Archive { byte[] open(String name); }",
            "files/ArchiveImpl.java": """
                class ArchiveImpl implements Archive {
                  public byte[] open(String name) {
                    return Files.readAllBytes(Paths.get("files", name)); // <- path-traversal
                  }
                }
            """,
        }
    )


def test_net_http_and_gin():
    assert_as_marked(
        {
            "main.go": """
                package main

                import (
                    "net/http"
                    run "os/exec"
                    "example.com/shop/files"
                )

                func show(w http.ResponseWriter, r *http.Request) {
                    name := r.URL.Query().Get("name")
                    files.Read(name)
                    size, err := strconv.Atoi(r.FormValue("size"))
                    db.Query(fmt.Sprintf("SELECT * FROM t LIMIT %v", size))
                    db.Query("SELECT * FROM t WHERE a = $1", name)
                    db.QueryContext(ctx, "SELECT * FROM t WHERE a = "+name) // <- sql-injection
                    run.Command("ls", name)
                    run.CommandContext(r.Context(), name) // <- command-injection
                    var body Target
                    if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
                        return
                    }
                    http.Get(body.Address) // <- ssrf
                    fmt.Fprintf(w, "<b>%s</b>", html.EscapeString(name))
                    fmt.Fprintf(w, "<b>%s</b>", name) // <- xss
                    w.Write([]byte("<b>" + name)) // <- xss
                    switch name {
                    case "a", "b":
                        http.Redirect(w, r, name, 302)
                    default:
                        http.Redirect(w, r, name, 302) // <- open-redirect
                    }
                }

                func routes(router *gin.Engine) {
                    router.GET("/f", func(c *gin.Context) {
                        c.File("files/" + c.Query("name")) // <- path-traversal
                    })
                }
            """,
            "files/read.go": """
                package files

                func Read(name string) ([]byte, error) {
                    return os.ReadFile(filepath.Join("files", name)) // <- path-traversal
                }
            """,
        }
    )


@pytest.mark.parametrize(
    ("between", "fixes"),
    [
        ("", [(3, 4, "c.setSecure(true);\nc.setHttpOnly(true);\n")]),
        ("log(c);\n", [(3, 3, "c.setSecure(true);\n"), (5, 5, "c.setHttpOnly(true);\n")]),
    ],
)
def test_every_cookie_flag_that_is_turned_off_gets_fixed(between, fixes):
    body = f"c.setSecure(false);\n{between}c.setHttpOnly(false);\n"
    found = findings_in({"A.java": "class A {\nvoid f(Cookie c) {\n" + body + "}\n}\n"})
    assert [(one.fix.line, one.fix.end_line, one.fix.replacement) for one in found] == fixes


def test_archive_members_joined_to_a_folder():
    assert_as_marked(
        {
            "unpack.go": """
                package app
                func unzip(archive, folder string) {
                    reader, _ := zip.OpenReader(archive)
                    for _, file := range reader.File {
                        os.Create(filepath.Join(folder, file.Name)) // <- unsafe-archive-extraction
                    }
                }
                func untar(reader *tar.Reader, folder string) {
                    header, _ := reader.Next()
                    os.Create(filepath.Join(folder, header.Name)) // <- unsafe-archive-extraction
                }
                func careful(header *tar.Header, folder string) {
                    if filepath.IsLocal(header.Name) {
                        os.Create(filepath.Join(folder, header.Name))
                    }
                }
            """,
            "Unpack.java": """
                class Unpack {
                  File place(ZipEntry entry, File folder) {
                    return new File(folder, entry.getName()); // <- unsafe-archive-extraction
                  }
                  void careful(ZipEntry entry, Path folder) {
                    if (!folder.resolve(entry.getName()).normalize().startsWith(folder)) fail();
                  }
                }
            """,
        }
    )


@pytest.mark.parametrize(("package", "rules"), [("text", ["xss"]), ("html", [])])
def test_only_gos_text_templates_leave_a_page_unescaped(package, rules):
    source = f"""
        package app
        import "{package}/template"
        var page = template.Must(template.New("page").Parse("<b>{{{{.}}}}</b>"))
        func show(w http.ResponseWriter, r *http.Request) {{
            page.Execute(w, r.FormValue("name"))
        }}
    """
    assert [one.rule for one in findings_in({"page.go": source})] == rules
