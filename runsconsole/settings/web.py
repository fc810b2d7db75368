"""Requests, logins, templates and static files."""

from runsconsole.settings.environment import text, words

ROOT_URLCONF = "runsconsole.urls"
WSGI_APPLICATION = "runsconsole.wsgi.application"
ALLOWED_HOSTS = words("RUNSCONSOLE_ALLOWED_HOSTS", "localhost,127.0.0.1,[::1]")

MIDDLEWARE = [
    "runsconsole.health.probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "runsconsole.actors.middleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "runsconsole.admin_headers.middleware",
    "runsconsole.logins.admin_site.middleware",
]
if text("RUNSCONSOLE_OIDC_ISSUER"):
    # Before the actor is named: a change of roles is the provider's act, not the visitor's.
    MIDDLEWARE.insert(
        MIDDLEWARE.index("runsconsole.actors.middleware"), "runsconsole.logins.renewal.middleware"
    )

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]

LOGIN_URL = "runsconsole:login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "runsconsole:login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]

# Cookies ignore ports, so Django's default names would clash with any other site on localhost.
SESSION_COOKIE_NAME = "runsconsole_session"
CSRF_COOKIE_NAME = "runsconsole_csrf"
CSRF_FAILURE_VIEW = "runs.console.errors.form_expired"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

# Files are served from where they are installed, so there is no collectstatic step.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
