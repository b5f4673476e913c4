import numpy as np
import pytest

import cardiobayes as cb

PLAIN = """x,y,z,s2,lat,erp_low,erp_high
1.5,2,3,600,20.5,210,220
4,5,6,600,40,,
1.5,2,3,250,31,,
4,5,6,250,,,
1.5,2,3,200,lost,,
"""
SPREADSHEET = """\ufeffPatient 7;;;

Site;X (cm);Y (cm);Z (cm);S1-S2 [s];LAT (ms);ERP min;ERP max;Use
a;0,1;0,2;0,3;0,6;20;210;220;yes
A ;0,2;0,2;0,3;0,6;21;;;yes
b;0,4;0,5;0,6;0,6;40;;;yes
b;0,4;0,5;0,6;0,6;99;;;no
a;0,15;0,2;0,3;0,25;31;;;yes
b;0,4;0,5;0,6;0,25;N/A;;;yes
a;0,15;0,2;0,3;0,2;No capture;;;yes
Mean;1;1;1;1;1;;;
"""


@pytest.fixture
def read(tmp_path):
    def reading(text, pacing=(0, 0, 0)):
        (tmp_path / "study.csv").write_text(text, encoding="utf-8")
        return cb.read_paced_maps(tmp_path / "study.csv", pacing)

    return reading


@pytest.mark.parametrize("text", [PLAIN, SPREADSHEET.replace("\n", "\r\n")])
def test_a_table_becomes_a_map(read, text):
    [found] = read(text)
    np.testing.assert_allclose(found.positions, [[1.5, 2, 3], [4, 5, 6]])
    np.testing.assert_allclose(found.s2, [600, 250, 200])
    np.testing.assert_allclose(found.lat, [[20.5, 40], [31, np.nan], [np.inf, np.nan]])
    np.testing.assert_allclose(found.refractory, [[210, 220], [np.nan, np.nan]])


def test_each_pacing_site_has_its_own_map(read):
    text = "x,y,z,s2,lat,pacing_x,pacing_y,pacing_z\n1,2,3,600,20,9,8,7\n1,2,3,600,35,0,1,0\n"
    first, second = read(text, None)
    assert (first.pacing.tolist(), second.lat.tolist()) == ([9, 8, 7], [[35]])
    with pytest.raises(cb.InputError, match="once"):
        read(text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("s2", "beat", "no column for s2"),
        ("lost", "late?", "unreadable in '1.5,2,3,200,late"),
        ("4,5,6,600", "4,,6,600", "'y' is unreadable"),
        ("erp_low", "pacing_x", "no column for pacing y"),
        ("erp_low", "coupling", "could each be s2"),
        (",31,", ",1231,", "own stimulus"),
        (",31,,", ",31,,,7", "does not fit the header"),
        ("x,y,z", "a,b,c", "add a header"),
        ("lost,,\n", "lost,,\n" + "1,2,3,600,5,,\n" * 5000, "give from 1 to 5,000"),
    ],
    ids=lambda text: text[:12],
)
def test_faults_are_named(read, old, new, message):
    with pytest.raises(cb.InputError, match=f"study.csv: .*{message}"):
        read(PLAIN.replace(old, new))
