"""A shop that is a single-page app in Vue, which npm installs into the cache folder once."""

import json
import subprocess
import sys
from functools import cache

from filelock import FileLock

from pilotfish.entry.host.azurite import cache_folder
from tests.deploy.project import find_npm
from tests.support.web import Reply, Web

PACKAGES = {"vue": "3.5.48", "vue-router": "4.6.5"}
EMPTY_PAGE = """<!doctype html><title>Shop</title><noscript>Please enable JavaScript.</noscript>
<div id="app"></div>
<script src="/vue.js"></script><script src="/vue-router.js"></script><script src="/app.js"></script>"""
APP = """
const fetching = (address, template) => ({
  template,
  data: () => ({data: null}),
  async created() {
    const reply = await fetch(address(this.$route));
    this.data = reply.ok ? await reply.json() : {price: "unavailable"};
  },
});
const List = fetching(() => "/api/products", `<h1>Products</h1>
  <p v-for="name in data"><router-link :to="'/product/' + name">{{ name }}</router-link></p>`);
const Product = fetching(route => "/api/products/" + route.params.name, `<h1>{{ $route.params.name }}</h1>
  <p class="price">{{ data ? data.price : "one moment" }}</p>
  <router-link to="/">All of our products</router-link>`);
const routes = [{path: "/", component: List}, {path: "/product/:name", component: Product}];
Vue.createApp({template: "<router-view/>"})
  .use(VueRouter.createRouter({history: VueRouter.createWebHistory(), routes}))
  .mount("#app");
"""


@cache
def _scripts() -> dict[str, bytes]:
    folder = cache_folder() / "-".join(f"{name}-{version}" for name, version in PACKAGES.items())
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            (folder / "package.json").write_text(json.dumps({"private": True, "dependencies": PACKAGES}))
            install = [
                find_npm(),
                "install",
                "--ignore-scripts",
                "--no-audit",
                "--no-fund",
                "--no-update-notifier",
            ]
            subprocess.run(install, cwd=folder, check=True, capture_output=True, timeout=300)
            (folder / "installed").touch()
    files = {name: folder / "node_modules" / name / "dist" / f"{name}.global.prod.js" for name in PACKAGES}
    return {"app": APP.encode()} | {name: file.read_bytes() for name, file in files.items()}


def vue_shop(web, host, prices):
    """`prices`, by product, is read at each request. A Reply in it is served as it is. Returns the URL."""

    def price_of(name):
        price = prices[name]
        return price if isinstance(price, Reply) else Reply(json.dumps({"price": price}), delay=0.05)

    for name, script in _scripts().items():
        lasting = {"Cache-Control": "max-age=600"}
        web.route(host, f"/{name}.js", Reply(script, headers=lasting, content_type="text/javascript"))
    web.route(host, "/", Reply(EMPTY_PAGE, headers={"ETag": '"shell"'}))
    web.route(host, "/api/products", lambda hit: json.dumps([*prices]))
    for name in prices:
        web.route(host, f"/product/{name}", Reply(EMPTY_PAGE, headers={"ETag": '"shell"'}))
        web.route(host, f"/api/products/{name}", lambda hit, name=name: price_of(name))
    return web.url(host)


def mixed_site(web, host, pages, delay=0.0):
    """Every tenth page is one of the app's, and the others come whole. Returns each path's text."""
    prices = {str(number): f"€{number}.50" for number in range(9, pages, 10)}
    vue_shop(web, host, prices)
    paths = ["/", *(f"/product/{n}" if str(n) in prices else f"/story/{n}" for n in range(1, pages))]
    whole, texts = [path for path in paths if not path.startswith("/product/")], {}
    web.route(host, "/site.js", Reply("window.visits = 1", headers={"Cache-Control": "max-age=600"}))
    for place, path in enumerate(whole):
        texts[path] = f"This is story number {place}."
        links = "".join(f'<a href="{link}">more</a> ' for link in paths[5 * place + 1 : 5 * place + 6])
        body = f"<main><p>{texts[path]}</p><p>{'Some more words. ' * 1000}</p>{links}</main>"
        web.route(
            host, path, Reply(f'<title>Story</title>{body}<script src="/site.js"></script>', delay=delay)
        )
    return texts | {f"/product/{name}": price for name, price in prices.items()}


if __name__ == "__main__":  # for benchmarks: mixed|app PAGES. It prints each URL's text, and serves until EOF
    with Web() as served:
        kind, size = sys.argv[1], int(sys.argv[2])
        if kind == "mixed":
            expected = mixed_site(served, "127.0.0.1", size, delay=0.05)
        else:
            vue_shop(
                served, "127.0.0.1", shown := {str(number): f"€{number}.50" for number in range(1, size)}
            )
            expected = {"/": "Products"} | {f"/product/{name}": price for name, price in shown.items()}
        print(
            json.dumps({served.url("127.0.0.1", path): text for path, text in expected.items()}), flush=True
        )
        sys.stdin.read()
