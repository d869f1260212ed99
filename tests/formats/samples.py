"""The sample files of the released formats."""

import json
from pathlib import Path

HERE = Path(__file__).parent


def sample(name):
    return json.loads((HERE / f"{name}-1.json").read_text())
