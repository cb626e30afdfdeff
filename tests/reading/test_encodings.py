"""However a file was saved, it reads as the text that was put in it."""

import gzip
import random

import pytest

from hackrun.errors import InputError
from hackrun.store import files

ASCII = "".join(f'{{"step": {step}, "completion": "it is {step}", "reward": 0.5}}\n' for step in range(60))
CJK = "".join(f'{{"step": {step}, "completion": "答案是 {step} 😀", "reward": 0.5}}\n' for step in range(60))
ACCENTS = ASCII.replace("it is", "café")
TEXTS = {
    "ascii": ASCII,
    "cjk": CJK,
    "accents": ACCENTS,
    "tiny": "seed: 1\n",
    "digits": "step,reward\n" + "".join(f"{step},0.{456789 + step}\n" for step in range(400)),
    "colour codes": "\x1b[36m(pid=7)\x1b[0m step:1 - a:1\n" * 50,
    "a header like an image's": "BMI,reward\n1,2\n",
}


@pytest.fixture
def read(tmp_path):
    def saved_and_read(data):
        (tmp_path / "file").write_bytes(data)
        return files.read_text(tmp_path / "file")

    return saved_and_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", TEXTS)
def test_unicode_in_any_form(read, name, encoding):
    data = TEXTS[name].encode(encoding)
    assert read(data) == read(gzip.compress(data)) == TEXTS[name]


@pytest.mark.parametrize(
    "text",
    ["name: café", "price: £5\n", 'sign: "€"\n', "Été: 1\n", ACCENTS, ASCII * 600 + "café\n"],
    ids=["accent", "pound", "euro", "first", "many", "late"],
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_accents_few_or_late(read, text, encoding):
    assert read(text.encode(encoding)) == text


def test_gibberish_and_control_characters_stay_as_they_are(read):
    rng = random.Random(0)
    text = "".join(chr(rng.randrange(1, rng.choice([0x20, 0x80, 0x3000, 0x9000]))) for _ in range(5000))
    assert read(text.encode()) == text
    assert read(b"a,\x01\x07\x08\x1b[0m\n" * 50) == "a,\x01\x07\x08\x1b[0m\n" * 50


@pytest.mark.parametrize("text", [CJK, ACCENTS], ids=["cjk", "accents"])
def test_a_character_torn_by_a_crash_spoils_only_itself(read, text):
    whole, torn = text.encode(), b'{"completion": "\xe7\xad'
    for data in (whole + torn, whole + torn + bytes(5000)):
        assert read(data) == data.decode(errors="replace")


@pytest.mark.parametrize("edge", [files._CHUNK_BYTES, files._CHUNK_BYTES * files._SAMPLE_CHUNKS])
@pytest.mark.parametrize("opening", ["a", "é"])
def test_a_character_across_the_edge_of_a_sample(read, edge, opening):
    text = opening + "a" * (edge - 1 - len(opening.encode())) + "答\n" + CJK
    assert read(text.encode()) == text


@pytest.mark.parametrize("text", ["a: 1\n", ASCII, CJK], ids=["tiny", "ascii", "cjk"])
def test_zeros_left_by_a_crash_do_not_make_a_file_binary(read, text):
    assert read(text.encode() + bytes(8192)).rstrip("\0") == text


@pytest.mark.parametrize("data", [random.Random(0).randbytes(9000), bytes(900)], ids=["noise", "zeros"])
def test_a_binary_file_is_refused(read, data):
    with pytest.raises(InputError, match="binary file"):
        read(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_has_no_text(read, encoding):
    assert read("".encode(encoding)) == ""
