import sys

from costledger.cli.terminal import table

LOADED_BY_A_WEB_PROCESS = """
import sys
import costledger.asgi, costledger.urls, costledger.cli.terminal, costledger.spreadsheets.cells
print({"babel", "ftfy", "openpyxl", "tabulate"} & set(sys.modules))
"""


def test_cells_are_shown_as_they_were_written():
    assert table(["Model", "Gap"], [["1e3", "0.10"], ["  007", "1,000.50"]]).splitlines() == [
        "Model         Gap",
        "1e3          0.10",
        "  007    1,000.50",
    ]


def test_an_idle_web_process_loads_no_library_for_files_or_terminals(spawn):
    process = spawn.start(sys.executable, "-c", LOADED_BY_A_WEB_PROCESS)
    assert (process.wait(), process.log.read_text()) == (0, "set()\n")
