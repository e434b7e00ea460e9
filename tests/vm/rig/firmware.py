"""OVMF with Secure Boot on and Microsoft's keys, as on a machine from a shop."""
import ssl
import struct
import uuid
from pathlib import Path

CODE = Path("/usr/share/OVMF/OVMF_CODE_4M.ms.fd")
FACTORY_VARIABLES = Path("/usr/share/OVMF/OVMF_VARS_4M.ms.fd")

SHIM_GUID = uuid.UUID("605dab50-e046-4300-abb6-3dd810dd8b23").bytes_le
X509_GUID = uuid.UUID("a5c059a1-94e4-4aa7-87b5-ab155c2bf072").bytes_le
# EDK II's authenticated variable: marker, state, attributes, sizes of name and data, vendor.
VARIABLE = struct.Struct("<HBxI28xII16s")
MARKER, LIVE, DELETED = 0x55AA, 0x3F, 0x3C
BOOT_SERVICES_ONLY = 0x3
VOLUME_HEADER_SIZE_AT, STORE_HEADER_SIZE = 48, 28


def enrol(variables: Path, certificate: bytes) -> None:
    """Does what a person does in MokManager: adds to shim's MokList and ends any request."""
    if certificate.startswith(b"-----"):
        certificate = ssl.PEM_cert_to_DER_cert(certificate.decode())
    store = bytearray(variables.read_bytes())
    enrolled = _take(store, "MokList")
    _take(store, "MokNew")
    _take(store, "MokAuth")
    signature = SHIM_GUID + certificate
    header = X509_GUID + struct.pack("<III", 28 + len(signature), 0, len(signature))
    _append(store, "MokList", enrolled + header + signature)
    variables.write_bytes(store)


def _encode(name: str) -> bytes:
    return (name + "\0").encode("utf-16-le")


def _offsets(store: bytearray) -> list[int]:
    """Where each variable starts, and last where the free space does."""
    offsets = [struct.unpack_from("<H", store, VOLUME_HEADER_SIZE_AT)[0] + STORE_HEADER_SIZE]
    while True:
        marker, _, _, name_size, data_size, _ = VARIABLE.unpack_from(store, offsets[-1])
        if marker != MARKER:
            return offsets
        offsets.append((offsets[-1] + VARIABLE.size + name_size + data_size + 3) & ~3)


def _take(store: bytearray, name: str) -> bytes:
    """Deletes one of shim's variables and returns what it held."""
    for at in _offsets(store)[:-1]:
        _, state, _, name_size, data_size, vendor = VARIABLE.unpack_from(store, at)
        body = bytes(store[at + VARIABLE.size:][:name_size + data_size])
        if (state, vendor, body[:name_size]) == (LIVE, SHIM_GUID, _encode(name)):
            store[at + 2] = DELETED
            return body[name_size:]
    return b""


def _append(store: bytearray, name: str, data: bytes) -> None:
    entry = VARIABLE.pack(MARKER, LIVE, BOOT_SERVICES_ONLY, len(_encode(name)), len(data),
                          SHIM_GUID) + _encode(name) + data
    at = _offsets(store)[-1]
    store[at:at + len(entry)] = entry
