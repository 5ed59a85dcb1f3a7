"""Debian packages for lab tests."""

import os
import subprocess


def apt_install(packages):
    if packages := list(packages):
        env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        # One test at a time: apt waits for another's install, but not for another's update.
        apt = ["flock", "/var/lock/rackwise-apt", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"]
        subprocess.run([*apt, "update"], env=env, check=False, capture_output=True)
        install = [*apt, "install", "-y", "--no-install-recommends", *packages]
        done = subprocess.run(install, env=env, capture_output=True, text=True)
        assert not done.returncode, done.stderr
