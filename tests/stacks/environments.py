"""One cached environment for each folder of pins/."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parent.parent / ".venv" / "stacks"


def pins_file(name):
    (path,) = (HERE / "pins" / name).iterdir()
    return path


def is_node(name):
    return pins_file(name).name == "package.json"


def versions(name):
    text = pins_file(name).read_text()
    if is_node(name):
        return json.loads(text)["dependencies"]
    return dict(line.split("==") for line in text.splitlines())


def built(name):
    """The environment's folder. It is rebuilt when its pins have changed."""
    folder, pins = CACHE / name, pins_file(name)
    stamp = folder / "built-from"
    if stamp.exists() and stamp.read_bytes() == pins.read_bytes():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if is_node(name):
        shutil.copy(pins, folder)
        install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    else:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        # The agents import a small part of these packages, so compiling them all wastes time.
        install = [folder / "bin" / "pip", "install", "--quiet", "--no-compile", "-r", pins]
    subprocess.run(install, cwd=folder, check=True)
    shutil.copy(pins, stamp)
    return folder
