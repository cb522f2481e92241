import subprocess
import sys

CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error(serve, home, tmp_path):
    served = serve(home)
    served.locate("0", "hall")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{served.url}/openapi.json"]
    command += ["--checks", CHECKS, "--max-examples", "15", "--seed", "1", "--phases", "fuzzing"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert served.metric("gsmloc_scans_total") > 1
