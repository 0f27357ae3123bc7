#!/usr/bin/env python3
"""Packs the three programs into a wheel, and prints its path. scripts/package.sh runs it.

usage: scripts/wheel.py PROGRAMS_FOLDER OUTPUT_FOLDER
"""

from __future__ import annotations

import base64
import hashlib
import platform
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

PROGRAMS = ["orchestrator", "subagent", "teammate"]
REPOSITORY = Path(__file__).resolve().parent.parent
METADATA = """\
Metadata-Version: 2.1
Name: dawnboard
Version: {version}
Summary: Hand a pile of tasks to scripts and AI agents, and trust the results in the morning
Description-Content-Type: text/markdown

{readme}"""


def platforms(program: Path) -> list[str]:
    """A static program runs on any Linux, and any other only on a system like this one."""
    if sys.platform == "linux":
        linked = subprocess.run(["ldd", program], capture_output=True, text=True, check=False)
        if "libc.so" not in linked.stdout:
            return [f"{system}_{platform.machine()}" for system in ("manylinux_2_17", "musllinux_1_1")]
    return [sysconfig.get_platform().replace("-", "_").replace(".", "_")]


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def main() -> None:
    programs, output = (Path(argument) for argument in sys.argv[1:3])
    version = subprocess.check_output([programs / "orchestrator", "--version"], text=True).split()[1]
    name, tags = f"dawnboard-{version}", platforms(programs / "orchestrator")
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    wheel = "Wheel-Version: 1.0\nGenerator: dawnboard\nRoot-Is-Purelib: false\n"
    # An installer puts what is under `scripts` on the path, as it is.
    files = {f"{name}.data/scripts/{program}": (programs / program).read_bytes() for program in PROGRAMS}
    files[f"{name}.dist-info/LICENSE"] = (REPOSITORY / "LICENSE").read_bytes()
    files[f"{name}.dist-info/METADATA"] = METADATA.format(version=version, readme=readme).encode()
    files[f"{name}.dist-info/WHEEL"] = (wheel + "".join(f"Tag: py3-none-{tag}\n" for tag in tags)).encode()
    record = f"{name}.dist-info/RECORD"
    files[record] = ("".join(record_line(*file) for file in files.items()) + f"{record},,\n").encode()

    path = output / f"{name}-py3-none-{'.'.join(tags)}.whl"
    output.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for inside, content in files.items():
            entry = zipfile.ZipInfo(inside)
            entry.external_attr = (0o100755 if "/scripts/" in inside else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    print(path)


if __name__ == "__main__":
    main()
