import pytest

from tests.discovery import smi
from tests.discovery.fabrics import as_output, hosts_of, rail_fabric

RAILS = rail_fabric(4, 4)
RACKS = [f"r{rack}n[01-04]" for rack in (1, 2, 3, 4)]


@pytest.fixture
def discover(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def discover(*options, cables=RAILS, domains=None):
        (tmp_path / "fabric.out").write_text(as_output(cables))
        if domains:
            saved = smi.prefixed({host: smi.csv(domain) for host, domain in domains.items()})
            (tmp_path / "smi.out").write_text(saved)
            options += ("--racks-input", "smi.out")
        return cli("topology", "discover", "--provider=infiniband", "--input=fabric.out", *options)

    return discover


def domains(rack_of):
    return {host: smi.uuid(rack_of(host)) for host in hosts_of(RAILS)}


def test_the_file_holds_what_was_shown(discover, cli):
    found = discover("--out", "cluster.yaml", "--json").json
    assert list(found["racks"].values()) == RACKS
    assert cli("topology", "show", "cluster.yaml", "--json").json.items() <= found.items()


def test_the_same_cluster_is_not_written_again(discover, tmp_path):
    discover("--out", "cluster.yaml")
    assert "up to date" in discover("--out", "cluster.yaml", cables=RAILS[::-1]).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cluster.yaml", "fabric.out"]


def test_a_change_is_told_and_the_old_file_and_its_names_are_kept(discover, tmp_path):
    first = next(iter(discover("--out", "cluster.yaml", "--json").json["racks"]))
    path = tmp_path / "cluster.yaml"
    path.write_text(edited := path.read_text().replace(f"  {first}: r1", "  A01: r1"))
    fewer = [cable for cable in RAILS if not cable[0].startswith("r1n04")]
    done = discover("--out", "cluster.yaml", "--json", cables=fewer)
    assert done.json["racks"]["A01"] == "r1n[01-03]"
    assert "changed: r1n04: 1 node removed" in done.err
    assert (tmp_path / "cluster.yaml.rackwise-old").read_text() == edited


LOSSES = {
    "nodes would fall from 16 to 8": {"cables": rail_fabric(2, 4)},
    "nodes in racks would fall from 16 to 0": {"domains": dict.fromkeys(hosts_of(RAILS), smi.ZERO)},
    "racks would fall from 4 to 1": {"domains": domains(lambda _: 1)},
    "nodes on the fabric would fall from 16 to 4": {
        "cables": rail_fabric(1, 4),
        "domains": domains(lambda host: int(host[1])),
    },
}


@pytest.mark.parametrize(("loss", "source"), LOSSES.items(), ids=list(LOSSES))
def test_a_sharp_loss_needs_the_override(discover, tmp_path, loss, source):
    discover("--out", "cluster.yaml")
    good = (tmp_path / "cluster.yaml").read_text()
    refused = discover("--out", "cluster.yaml", **source)
    assert (refused.code, refused.out, (tmp_path / "cluster.yaml").read_text()) == (2, "", good)
    assert f"{loss}; check the source, or pass --allow-shrink" in refused.err
    assert discover("--out", "cluster.yaml", "--allow-shrink", **source).code == 0
    assert (tmp_path / "cluster.yaml").read_text() != good


def test_no_nodes_are_never_written(discover, tmp_path):
    nameless = [("MT4129 ConnectX7 Mellanox Technologies", "leaf")]
    done = discover("--out", "cluster.yaml", "--allow-shrink", cables=nameless)
    assert (done.code, "rdma-ndd" in done.err) == (2, True)
    assert not (tmp_path / "cluster.yaml").exists()


@pytest.mark.parametrize("name", ["topology.conf", "topology.yaml"])
def test_slurms_own_files_are_not_overwritten(discover, tmp_path, name):
    (tmp_path / name).write_text(text := "- {topology: t, flat: true}\n")
    done = discover("--out", name)
    assert (done.code, (tmp_path / name).read_text()) == (2, text)
    assert "topology export" in done.err


def test_racks_come_from_nvlink_and_groups_from_the_fabric(discover):
    known = {f"{host}.example": domain for host, domain in domains(lambda h: int(h[1])).items()}
    known |= {"r1n04.example": smi.ZERO, "r4n05": smi.uuid(4)}
    done = discover("--json", domains=known)
    assert list(done.json["racks"].values()) == ["r1n[01-03]", *RACKS[1:3], "r4n[01-05]"]
    assert sum(switch["level"] == 1 for switch in done.json["switches"].values()) == 2
    assert "1 node with no known place on the fabric: r4n05" in done.err
    assert "1 node in no NVLink domain: r1n04" in done.err


def test_sources_with_no_node_in_common_are_refused(discover):
    assert "no node in common" in discover(domains={"other": smi.uuid(1)}).err


def test_leaves_that_serve_more_than_a_rack_are_a_warning(discover):
    wide = rail_fabric(1, 32, 8)
    assert "32 nodes share their leaves" in discover(cables=wide).err
    done = discover("--system", "HGX", "--json", cables=wide)
    assert (done.json["racks"], done.json["gpus"], done.err) == ({}, 256, "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--system gb20", "did you mean 'gb200'"),
        ("--racks-provider nvidiasmi", "did you mean 'nvidia-smi'"),
        ("--param trimTiers", "no KEY=VALUE"),
        ("--param a=1 --param a.b=2", "clashes"),
        ("--param trimTiers=3", "from 0 to 2"),
        ("--param trimTeirs=1", "did you mean 'trimTiers'"),
        ("--param password=x", "--credentials"),
        ("--nodes n[1-", "closing bracket"),
        ("--nodes n1 --region r", "leave out --region"),
        ("--instances fabric.out", "give --region"),
        ("--input absent", "absent: cannot read it"),
        ("--racks-provider test --racks-input fabric.out", "fabric.out:"),
    ],
)
def test_bad_usage_names_its_fix(discover, options, message):
    done = discover(*options.split())
    assert (done.code, message in done.err) == (2, True), done.err
