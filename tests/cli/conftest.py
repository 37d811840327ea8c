import pytest
from click.testing import CliRunner

from askonce.cli import main


@pytest.fixture
def askonce(url, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks its exit code. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    runner = CliRunner(env={"ASKONCE_DATABASE_URL": url, "USER": "sam"}, catch_exceptions=False)

    def run(*arguments, exits=0, input=None):
        result = runner.invoke(main, [str(argument) for argument in arguments], input=input)
        assert result.exit_code == exits, result.output
        return result

    return run
