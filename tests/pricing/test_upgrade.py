from tests.operations.test_upgrade import old, succeed  # noqa: F401

HEADER = "model,currency,perMillion,effectiveAt\n"


def test_the_first_releases_rates_can_be_called_off_and_withdrawn(old, spawn, database, tmp_path):  # noqa: F811
    spawn.env |= {
        "DATABASE_URL": spawn.empty_database(),
        "COSTLEDGER_DATA_DIR": str(tmp_path / "data"),
    }
    past, sheet = f"{HEADER}m,CRD,1,2020-01-01\nm,CRD,2,2021-01-01\n", tmp_path / "prices.csv"
    sheet.write_text(f"{past}m,CRD,3,2999-01-01\n")
    succeed(spawn, "migrate", **old)
    succeed(spawn, "guild", "create", "tea", "--name", "Tea Room", **old)
    succeed(spawn, "import_rates", "tea", sheet, **old)

    succeed(spawn, "migrate")
    sheet.write_text(f"{past}other,CRD,1,\n")  # A made-up currency that is in use stays usable.
    succeed(spawn, "import_rates", "tea", sheet)
    lines = succeed(spawn, "rates", "withdraw", "tea", "m", "--revision", "2").splitlines()
    assert [line.split("\t")[1] for line in lines] == ["withdrawn", "withdrawn", "in_force"]
