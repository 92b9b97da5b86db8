import csv
import io

from tirg.reporting.tables import Table

TABLE = Table(["name", "R@1"], [["=cmd|<b>&\\x_50%\x1b", "-1.5"], ['@a, "b"', "12.0 ±0.3 [11.0, 13.0] *"]])


def test_a_cell_stays_text_in_every_form():
    assert "\x1b" not in TABLE.terminal()
    assert r"| =cmd\|\<b\>\&\\x\_50%  | -1.5 |" in TABLE.markdown()
    assert r"=cmd\textbar{}\textless{}b\textgreater{}\&\textbackslash{}x\_50\%  & -1.5 \\" in TABLE.latex()
    assert r"12.0 $\pm$0.3 {[}11.0, 13.0] {*}" in TABLE.latex()
    assert [row[0][:2] for row in csv.reader(io.StringIO(TABLE.csv()))] == ["na", "'=", "'@"]
    assert ",-1.5" in TABLE.csv()
