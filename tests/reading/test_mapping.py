from hypothesis import given
from hypothesis import strategies as st

from apkscan.reading.app import Caller
from apkscan.reading.mapping import restore_names

MAPPING = b"""# compiler: R8
com.lib.Other -> a.a:
    void other() -> a
com.lib.Sender -> a.b:
# {"id":"sourceFile","fileName":"Sender.java"}
    int count -> a
    1:3:void com.lib.Util.inlined():7:9 -> a
    1:3:void send(java.lang.String):20 -> a
    4:4:long total(int[],boolean):30:30 -> a
    void com.moved.Helper.run() -> b
"""
RESTORED = {
    Caller("a.b", "a", "VL"): {Caller("com.lib.Sender", "send", "VL")},
    Caller("a.b", "a", "JLZ"): {Caller("com.lib.Sender", "total", "JLZ")},
    Caller("a.b", "b", "V"): {Caller("com.moved.Helper", "run", "V")},
    Caller("a.b", "onCreate", "V"): {Caller("com.lib.Sender", "onCreate")},
}


@given(st.integers(1, len(MAPPING)), st.sampled_from([b"\n", b"\r\n"]))
def test_names_are_restored_wherever_the_pieces_break(step, newline):
    text = MAPPING.replace(b"\n", newline)
    pieces = [text[at : at + step] for at in range(0, len(text), step)]
    assert restore_names([*RESTORED, Caller("kept.Name", "m")], pieces) == RESTORED
