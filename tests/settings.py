import atexit
import os
import shutil
import tempfile

_folder = os.environ["MISSTEP_DATA_DIR"] = tempfile.mkdtemp(prefix="misstep-test-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
_on_postgresql = os.environ.get("TEST_DB") == "postgresql"
os.environ["DATABASE_URL"] = os.environ.get("TEST_POSTGRES_URL", "") if _on_postgresql else ""
os.environ["MISSTEP_BROKER_URL"] = "memory://"
os.environ.pop("MISSTEP_URL", None)

from misstep.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
