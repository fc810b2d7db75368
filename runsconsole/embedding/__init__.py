"""The app that another Django project installs in place of `runsconsole` itself."""
