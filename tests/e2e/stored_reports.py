"""Reading a report that went by way of a store, without crashmill."""

import subprocess


def decrypt(encrypted, ref):
    """GCM is counter mode from block 2 on, with a tag at the end."""
    command = ["openssl", "enc", "-d", "-aes-256-ctr", "-K", ref.split(":")[2], "-iv", f"{2:032x}"]
    return subprocess.run(command, input=encrypted[:-16], capture_output=True, check=True).stdout


def path_of(ref):
    return ref.split(":")[0]


def stored_report(store, ref):
    return decrypt((store / path_of(ref)).read_bytes(), ref)
