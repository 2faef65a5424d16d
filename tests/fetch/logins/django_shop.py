"""A shop behind Django's own login view, sessions and CSRF check. Run it in a folder; it prints its port.

Its price is the file `price`, each of its sessions is a file in `sessions`, and `log` lists its requests.
"""

import sys
from pathlib import Path
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, make_server

import django
from django.conf import settings

FORM = '<form method="post">{% csrf_token %}{{ form }}<input type=hidden name=next value="{{ next }}"></form>'

Path("sessions").mkdir()
settings.configure(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    SESSION_ENGINE="django.contrib.sessions.backends.file",
    SESSION_FILE_PATH="sessions",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [("django.template.loaders.locmem.Loader", {"registration/login.html": FORM})]
            },
        }
    ],
)
django.setup()


class Logged(WSGIRequestHandler):
    def log_request(self, code="-", size="-"):
        with Path("log").open("a") as log:
            print(self.command, self.path, code, file=log)


def main():
    from django.contrib.auth.decorators import login_required
    from django.contrib.auth.models import User
    from django.contrib.auth.views import LoginView
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import path

    @login_required
    def prices(request):
        return HttpResponse(f"<h1>Prices for {request.user}</h1><p>Kettle {Path('price').read_text()}")

    urlpatterns.extend([path("accounts/login/", LoginView.as_view()), path("prices", prices)])
    call_command("migrate", verbosity=0)
    User.objects.create_user("buyer", password=sys.argv[1])
    server = make_server("127.0.0.1", 0, get_wsgi_application(), handler_class=Logged)
    Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()  # it ends with the test


urlpatterns = []
if __name__ == "__main__":
    main()
