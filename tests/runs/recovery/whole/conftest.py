import pytest


@pytest.fixture(autouse=True)
def data_folder(settings, tmp_path):
    settings.RUNSCONSOLE_HOME = str(tmp_path)
