"""A real nginx on loopback, as the TLS proxy that docs/how-to/console.md describes."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from rigs.command import wait_for

MANUAL = Path(__file__).parents[1] / "docs" / "how-to" / "console.md"


@contextmanager
def nginx(folder, port, console_port):
    """`folder` holds cert.pem and key.pem. The `location` block is the manual's own."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "nginx is not installed; on Debian: apt-get install nginx"
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)[1]
    scratch = [f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    (folder / "nginx.conf").write_text(
        f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(scratch)}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
                {location.replace("8750", str(console_port))}
            }}
        }}
        """
    )
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]) as process:
        try:
            wait_for(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None, (folder / "nginx.log").read_text()
            yield
        finally:
            process.terminate()
