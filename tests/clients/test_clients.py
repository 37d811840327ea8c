"""Other languages' SDKs and other frameworks hit with only a base URL and a key changed.

Each client is a script beside this file. It asks the questions on its command line through each API
that it speaks, and prints a line of answers for each API. See CONTRIBUTING.md for how to run these.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.provider import serving
from tests.server.running import as_command

pytestmark = pytest.mark.clients

HERE = Path(__file__).parent
QUESTIONS = ["How do I reset my password?"] * 2 + ["How can I reset my password?"]
PYTHON_CLIENTS = {
    "sdks.py": ["openai", "anthropic"],
    "with_litellm.py": ["litellm"],
    "with_llama_index.py": ["llama-index-llms-openai"],
    "with_pydantic_ai.py": ["pydantic-ai-slim[openai,anthropic]"],
}


def installed(script, folder):
    """Install a client's packages in the folder, and return the command that runs it."""
    if script.endswith(".sh"):
        return ["sh", HERE / script]
    if script.endswith(".mjs"):
        packages = ["openai", "@anthropic-ai/sdk"]
        subprocess.run(["npm", "install", "--prefix", folder, *packages], check=True)
        return ["node", shutil.copy(HERE / script, folder)]
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run(
        [folder / "bin/pip", "install", "--no-compile", *PYTHON_CLIENTS[script]], check=True
    )
    return [folder / "bin/python", HERE / script]


@pytest.mark.parametrize("script", [*PYTHON_CLIENTS, "sdks.mjs", "curl.sh"])
def test_a_repeat_and_a_paraphrase_hit(script, url, tmp_path):
    command = installed(script, tmp_path)
    with serving() as provider:
        urls = ("--openai-url", provider.url, "--anthropic-url", provider.url)
        with as_command(url, *urls, environment={}) as server:  # so with the default models
            environment = os.environ | {
                **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], server.key()),
                **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{server.url}/v1"),
                "ANTHROPIC_BASE_URL": server.url,
                "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            }
            printed = subprocess.check_output([*command, *QUESTIONS], env=environment, text=True)
    lines = [json.loads(line) for line in printed.splitlines() if line.startswith("[")]
    assert len(lines) >= 3
    assert lines == [[f"This is answer {n + 1}."] * 3 for n in range(len(provider.requests))]
