"""The data folder keeps its keys and uploads from git, and from the machine's other users."""

import subprocess

from django.core.files.uploadedfile import SimpleUploadedFile

from runs.system import uploads


def upload():
    file = SimpleUploadedFile("private.csv", b"what git must not see")
    with uploads.kept({uploads.path_for(file, ""): file}):
        pass


def git_would_add(project):
    subprocess.run(["git", "init", "-q", project], check=True)
    listing = ["git", "-C", project, "ls-files", "--others", "--exclude-standard"]
    return subprocess.check_output(listing, text=True).split()


def test_a_sites_key_and_database_are_private_in_a_folder_that_is_not(blank_site):
    blank_site.home.chmod(0o755)
    blank_site.cli("list")

    assert git_would_add(blank_site.folder) == []
    for name in ("secret_key", "db.sqlite3"):
        assert (blank_site.home / name).stat().st_mode & 0o077 == 0


def test_git_does_not_see_a_host_projects_uploads(transactional_db, settings, tmp_path):
    settings.RUNSCONSOLE_HOME = tmp_path / ".runsconsole"
    upload()

    assert (git_would_add(tmp_path), settings.RUNSCONSOLE_HOME.stat().st_mode & 0o077) == ([], 0)


def test_a_folder_that_holds_other_things_is_not_hidden_from_git(
    transactional_db, settings, tmp_path
):
    (tmp_path / "manage.py").touch()
    settings.RUNSCONSOLE_HOME = tmp_path
    upload()

    assert git_would_add(tmp_path) == ["manage.py"]
