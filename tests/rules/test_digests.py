import csv
import json
import struct

import pytest

from evalbook.rules.digests import canonical, parse_canonical


@pytest.mark.parametrize("name", ["arrays", "structures", "unicode", "values"])
def test_canonical_bytes_are_those_of_the_rfc_8785_vectors(shared_data, name):
    source, wanted = (shared_data / "rfc8785" / side / f"{name}.json" for side in ("input", "output"))
    assert canonical(json.loads(source.read_bytes())) == wanted.read_bytes()


def test_numbers_are_written_as_rfc_8785_says_and_read_back_the_same(shared_data):
    rows = list(csv.DictReader((shared_data / "rfc8785/numbers.csv").read_text().splitlines()))
    assert len(rows) == 7
    for row in rows:
        written = canonical(struct.unpack(">d", bytes.fromhex(row["hex_ieee"].zfill(16)))[0])
        assert written.decode() == row["expected"]
        assert canonical(parse_canonical(written)) == written
