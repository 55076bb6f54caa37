from hypothesis import given
from hypothesis import strategies as st

from labspawner.cluster.scripts.masking import Masker

KEY = '{\n  "private_key": "0123456789abcdef"\n}\n'


def printed(values, *pieces):
    masker = Masker(values)
    return b"".join(map(masker.feed, pieces)) + masker.finish()


@given(
    st.lists(st.text("abc", min_size=1, max_size=5), max_size=3),
    st.lists(st.text("abc \n", max_size=8).map(str.encode), max_size=8),
)
def test_no_value_gets_through_however_the_output_is_cut(values, pieces):
    output = printed(values, *pieces)
    assert [value for value in values if value.encode() in output] == []
    if not any(value.encode() in b"".join(pieces) for value in values):
        assert output == b"".join(pieces)


def test_output_is_held_back_only_while_it_may_be_a_secret():
    masker = Masker(["hf_secret"])
    assert masker.feed(b"50% done, token hf_se") == b"50% done, token "
    assert masker.feed(b"cret, hf_s") == b"***, "
    assert masker.feed(b"omething\r") == b"hf_something\r"


def test_a_key_file_is_hidden_whole_and_by_its_lines_but_not_by_its_braces():
    assert printed([KEY], KEY.encode()) == b"***\n"
    assert printed([KEY], b'{} > "private_key": "0123456789abcdef"\r\n') == b"{} > ***\r\n"
