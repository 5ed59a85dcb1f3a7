"""What nvidia-smi says about a host's NVLink fabric, in each of its forms."""

ZERO = "00000000-0000-0000-0000-000000000000"


def uuid(rack):
    return f"7c1e55a0-3b2d-4f60-9a11-{rack:012x}"


def xml(cluster, clique=1, gpus=4, state="Completed", **health):
    inner = {"summary": "Healthy", "bandwidth": "Full", "route_unhealthy": "False"} | health
    fields = {"state": state, "status": "Success", "cliqueId": clique, "clusterUuid": cluster}

    def elements(values):
        return "".join(f"\t\t\t<{key}>{value}</{key}>\n" for key, value in values.items())

    fabric = f"\t\t<fabric>\n{elements(fields)}<health>\n{elements(inner)}</health>\n</fabric>\n"
    gpu = f"\t<gpu>\n\t\t<product_name>NVIDIA GB200</product_name>\n{fabric}\t</gpu>\n"
    return f'<?xml version="1.0" ?>\n<nvidia_smi_log>\n{gpu * gpus}</nvidia_smi_log>\n'


def text(cluster, clique=1):
    gpu = f"""\
GPU 00000008:01:00.0
    Product Name                          : NVIDIA GB200
    Fabric
        State                             : Completed
        Status                            : Success
        CliqueId                          : {clique}
        ClusterUUID                       : {cluster}
        Health
            Bandwidth                     : Full
            Route Unhealthy               : False
    Processes                             : None
    Capabilities
        State                             : disabled

"""
    return "\n==============NVSMI LOG==============\n\n" + gpu * 4


def csv(cluster, clique=1):
    return f"{cluster}, {clique}\n" * 4


def prefixed(outputs):
    """As pdsh prints them, with the hosts' lines mixed."""
    lines = [
        (at, h, line) for h, own in outputs.items() for at, line in enumerate(own.splitlines())
    ]
    return "".join(f"{host}: {line}\n" for _, host, line in sorted(lines))
