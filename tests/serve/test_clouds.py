"""From a cloud's SDK, which calls a loopback server, to a Slurm file and the cloud's metrics."""

import json

import pytest

from tests.discovery.clouds import CLOUDS, site
from tests.discovery.conftest import offline  # noqa: F401 (a fixture)
from tests.serve.server import serving

CALLS = {
    "aws": 'topograph_aws_api_latency_count{region="us-east-1",status="Success"} 1.0',
    "gcp": 'topograph_gcp_request_latency_count{method="ListInstances"} 1.0',
    "oci": 'topograph_oci_request_latency_count{method="GetComputeHost",status="Success"} 8.0',
}


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize("name", CALLS)
def test_stored_credentials_give_blocks_and_latency(name, tmp_path, monkeypatch):
    cloud, secrets = CLOUDS[name](site(8, per_rack=4)), tmp_path / "credentials.yaml"
    with cloud.running(None):
        for variable, value in cloud.environment(tmp_path).items():
            monkeypatch.setenv(variable, value)
        secrets.write_text(json.dumps(dict(cloud.credentials)))
        nodes = [{"region": "us-east-1", "instances": {h.id: h.name for h in cloud.hosts}}]
        engine = {"name": "slurm", "params": {"plugin": "topology/block", "layout": "fabric"}}
        with serving(provider=name, providerParams=cloud.params, credentialsPath=secrets) as api:
            text = api.text({"engine": engine, "nodes": nodes})
            assert CALLS[name] in api.get("/metrics").text
    assert (text.count("BlockName="), text.splitlines()[-1]) == (2, "BlockSizes=4")
