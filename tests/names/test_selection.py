"""Which ops a listing covers."""

from graphs import KERAS


def test_a_signature_narrows_a_listing_and_says_so(run):
    needed, everything = run("ls", KERAS), run("ls", KERAS, "--all")
    assert f"Left out {len(everything.rows) - len(needed.rows)} ops" in needed.err
    assert "SaveV2" in everything.out
    assert "SaveV2" not in needed.out
    assert "Conv2D" not in run("ls", KERAS, "--raw").out
    [function] = [row[0] for row in run("functions", KERAS).rows if "traced_save" in row[0]]
    assert run("ls", KERAS, "--function", function, "-t", "SaveV2", "-1").out == "SaveV2\n"
