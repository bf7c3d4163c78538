"""Caption tables, as programs save them and as people type them."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.data import read_corpus
from hybridcap_utils.data.rows import MAX_CAPTION_LENGTH

CAPTIONS = {
    "a.jpg": ["A heron waits , then dives .", '"Halt" says a sign; nobody does'],
    "b.jpg": ["Un héron près du quai", "Цапля | 鷺"],
    "c.jpg": ["<b>Two</b> kites cost $5 {{ each }}", "A kite's tail"],
}
ROWS = [[name, caption] for name, own in CAPTIONS.items() for caption in own]
HEADER = ["file", "caption"]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CLEAN = table([HEADER, *ROWS])
TYPED = "".join(f"{name},{caption}\n" for name, caption in ROWS)
TOKEN_ROWS = [[f"{name}#{i % 2}", caption] for i, (name, caption) in enumerate(ROWS)]
TOKENS = "".join(f"{name}\t{caption}\n" for name, caption in TOKEN_ROWS)
SAME_TABLE = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n \n,\n"),
    "semicolons": table([HEADER, *ROWS], delimiter=";"),
    "tabs": table([HEADER, *ROWS], delimiter="\t"),
    "bars": table([HEADER, *ROWS], delimiter="|"),
    "all quoted": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "space after separator": CLEAN.replace(".jpg,", ".jpg, "),
    "sep line": "sep=,\n" + CLEAN,
    "title": "Harbour photos, spring\n\n" + CLEAN,
    "other names": table([[" Image Name ", "DESCRIPTION"], *ROWS]),
    "unknown names": table([["Datei", "Beschreibung"], *ROWS], delimiter=";"),
    "one unknown name": table([["File", "Legend"], *ROWS]),
    "no header": table(ROWS),
    "no header, tabs": table(ROWS, delimiter="\t"),
    "reversed": table(row[::-1] for row in [HEADER, *ROWS]),
    "extra column": table([[*HEADER, "by"], *([*row, "me"] for row in ROWS)]),
    "empty last column": table([*row, ""] for row in [HEADER, *ROWS]),
    "remark beside the table": table([[*HEADER, ""], *([*row, "blurred"] for row in ROWS)]),
    "unquoted commas": "file,caption\n" + TYPED,
    "unquoted commas, padded header": "file,caption,\n" + TYPED,
    "unquoted commas, padded rows": ("file,caption\n" + TYPED).replace("\n", ",\n"),
    "pandas index": FRAME.to_csv(),
    "pandas lists": FRAME.groupby("file").agg(list).to_csv(),
    **{
        f"lists as {name} prints them": table(
            [HEADER, *([k, show(v)] for k, v in CAPTIONS.items())]
        )
        for name, show in {
            "NumPy": lambda group: str(np.array(group)),
            "NumPy's repr": lambda group: repr(np.array(group)),
            "a list of NumPy's strings": lambda group: str(list(np.array(group))),
            "a tuple": lambda group: str(tuple(group)),
        }.items()
    },
    **{
        markers: table([HEADER, *([name, markers.format(caption)] for name, caption in ROWS)])
        for markers in ("<start> {} <end>", "startseq {} endseq", "<BOS>{}</s>", "[CLS] {} [SEP]")
    },
    "a column per caption": table(
        [["file", "caption_1", "Caption 2"], *([name, *own] for name, own in CAPTIONS.items())]
    ),
    "line break in a cell": CLEAN.replace("heron waits", "heron\nwaits"),
    "no-break space": CLEAN.replace("heron waits", "heron\xa0waits"),
    "NUL": CLEAN.replace("tail", "tail\0"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "capital suffix": CLEAN.replace(".jpg", ".JPG"),
    "no suffix": CLEAN.replace(".jpg", ""),
    "paths of another machine": CLEAN.replace("a.jpg", "C:\\Pictures\\a.jpg"),
    "tokens": TOKENS,
    "tokens below a title": "Harbour photos\n\nimage\tcaption\n" + TOKENS,
    "tokens with spaces and tabs": TOKENS.replace("\t", " \t").replace("\n", "\t\n"),
    "tokens with commas": table(TOKEN_ROWS),
    "tokens all quoted": table(TOKEN_ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "tokens reversed": table((row[::-1] for row in TOKEN_ROWS), delimiter=";"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_of_a_table_gives_the_same_captions(form, make_data, captions_of):
    corpus = read_corpus(make_data({"captions.csv": SAME_TABLE[form]}))
    assert captions_of(corpus) == CAPTIONS
    assert corpus.problems == []


def test_a_quote_in_the_token_file_is_just_text(make_data, captions_of):
    text = 'a.jpg#0\t" Halt , says a sign\nb.jpg#0\tA kite "\nc.jpg#0\t"A boat"\n'
    assert captions_of(read_corpus(make_data({"Flickr8k.token.txt": text}))) == {
        "a.jpg": ['" Halt , says a sign'],
        "b.jpg": ['A kite "'],
        "c.jpg": ['"A boat"'],
    }


def test_stray_quotes_swallow_neither_rows_nor_spaces(make_data, captions_of):
    text = 'file,caption\na.jpg,"A heron\nb.jpg,A kite"\nc.jpg,A "big" boat, moored\n'
    assert captions_of(read_corpus(make_data({"captions.csv": text}))) == {
        "a.jpg": ['"A heron'],
        "b.jpg": ['A kite"'],
        "c.jpg": ['A "big" boat, moored'],
    }


def test_flickr30k_is_read_with_its_one_broken_row(make_data, captions_of):
    text = (
        "image_name| comment_number| comment\n"
        "a.jpg| 0| A heron , wading .\na.jpg| 4   A heron runs .\nb.jpg| A kite\nc.jpg| 0| A boat\n"
    )
    corpus = read_corpus(make_data({"results.csv": text}))
    assert captions_of(corpus) == {
        "a.jpg": ["A heron , wading .", "A heron runs ."],
        "c.jpg": ["A boat"],
    }
    assert corpus.problems[0][1:3] == (4, "expected 3 columns but found 2")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("file,caption\nb.jpg,A kite\n\na.jpg,\n", 4, "has no words"),
        ("file,caption\nb.jpg,A kite\na.jpg,...\n", 3, "has no words"),
        ("file,caption\nb.jpg,A kite\na.jpg,<start> <end>\n", 3, "has no words"),
        ("file,caption\nb.jpg,A kite\na.jpg,[{'raw': 'A heron'}]\n", 3, "not a plain list"),
        ("a.jpg,\nb.jpg,A kite\n", 1, "has no words"),
        ('file,caption\nb.jpg,"A\nkite"\nz.jpg,A heron\n', 4, "no photo 'z.jpg'"),
        ("file,caption\nb.jpg,A kite\n,A heron\n", 3, "names no photo"),
        ("file,caption\nb.jpg,A kite\na.jpg\n", 3, "expected 2 columns"),
        ("caption,file\nA kite,b.jpg\nOne, two,a.jpg\n", 3, "expected 2 columns"),
        ("a.jpg 0 A heron\nb.jpg#0\tA kite\n", 1, "expected name#number"),
        ("b.jpg#0\tA kite\na.jpg#0\tA heron\tchecked\n", 2, "expected name#number"),
        ("b.jpg#0\tA kite\na.jpg.1#0\tA heron\n", 2, "no photo 'a.jpg.1'"),
    ],
)
def test_a_bad_row_is_named_by_line_and_left_out(text, line, cause, make_data, captions_of):
    corpus = read_corpus(make_data({"captions.txt": text}, photos=["a.jpg", "b.jpg"]))
    assert captions_of(corpus) == {"b.jpg": ["A kite"]}
    problem = corpus.problems[0]
    assert (problem.file.name, problem.line, problem.fatal) == ("captions.txt", line, False)
    assert cause in problem.message


def test_the_limit_on_a_captions_length(make_data, captions_of):
    longest = "o" * MAX_CAPTION_LENGTH
    corpus = read_corpus(make_data({"x.csv": f"file,caption\na.jpg,{longest}\nb.jpg,{longest}h\n"}))
    assert captions_of(corpus) == {"a.jpg": [longest]}
    assert "longer than 2,000 characters" in corpus.problems[0].message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a table"),
        ("file,caption\n", "holds no captions"),
        ("file,split\na.jpg,train\nb.jpg,test\n", "no column of captions among 'file', 'split'"),
        ("file,taken\na.jpg,2020-01-02\n", "no column of captions"),
        ("a.jpg,A heron,by me\n", "cannot tell which column .*A heron"),
        ("file,caption\na.jpg,Un héron\n".encode("cp1252"), "line 2: .*again as UTF-8"),
        (CLEAN.encode("utf-16"), "again as UTF-8"),
    ],
)
def test_an_unusable_table_is_refused_with_its_name_and_the_cause(content, cause, make_data):
    with pytest.raises(HybridcapError, match=rf"captions\.csv.*{cause}"):
        read_corpus(make_data({"captions.csv": content}))
