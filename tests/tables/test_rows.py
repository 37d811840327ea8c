import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askonce.tables import read_rows
from askonce.tables.lines import MAX_FILE_BYTES, MAX_LINE_CHARS

CLEAN = 'question,answer\n"Open, or not?",Open\nWhere is the café?,"Say ""up"""\n'
EXPECTED = [
    {"question": "Open, or not?", "answer": "Open"},
    {"question": "Where is the café?", "answer": 'Say "up"'},
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "log.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_rows(path, ["question"], ["answer", "prompt_version"])
        return [row for row in rows if row.string("question")]

    return read


def delimited(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Open{delimiter} ", "Open, ")


def workbook(**sheets):
    """The bytes of an xlsx file with these rows on each sheet."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


CELLS = list(csv.reader(CLEAN.splitlines()))
SAVED_AS = {
    **{name: CLEAN.encode(name) for name in ("cp1252", "utf-16", "utf-16-le", "utf-32")},
    "workbook": workbook(faqs=CELLS),
    "untidy workbook": workbook(
        notes=[["Ask Sam"]],
        empty=[],
        hidden=CELLS,
        faqs=[["Title"], [], *([None, *r] for r in CELLS)],
    ),
    "clean": CLEAN,
    "semicolons": delimited(";"),
    "tabs": delimited("\t"),
    "pipes": delimited("|"),
    "space after commas": delimited(", "),
    "sep line": "sep=^\n" + delimited("^"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "header spelling": CLEAN.replace("question,answer", ' QUESTION ,"Answer"'),
    "title": 'Questions; "March\n,\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,\n , ,\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "trailing comma in the header": CLEAN.replace("answer", "answer,"),
    "joined files": CLEAN.replace("Open\n", "Open\n\ufeffquestion,answer\n"),
    "other columns": (
        ',answer,x,x,question\n0,Open,,,"Open, or not?"\n1,Say "up",,,Where is the café?'
    ),
    "json lines": "\n".join(json.dumps(row) for row in EXPECTED),
    "untidy json lines": "\ufeff\n"
    + "{}\n".join(json.dumps({"id": [1], **row}) + "\r\n\r\n" for row in EXPECTED).replace(
        '"question"', '"Question"'
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_like_a_clean_one(read, form):
    assert [row.values for row in read(SAVED_AS[form])] == EXPECTED


def test_one_column_keeps_its_commas_quoted_or_not(read):
    rows = read('Question\nRed, green; or a|b?\n"Red, or ""blue""?"\nIs 5" enough?\nQuestion\n')
    assert [row["question"] for row in rows] == [
        "Red, green; or a|b?",
        'Red, or "blue"?',
        'Is 5" enough?',
        "Question",
    ]


@pytest.mark.parametrize("name", ["Prompt Version", "prompt-version", "promptVersion"])
def test_values_come_by_the_callers_names_and_stay_text(read, name):
    (row,) = read(f"question,answer,{name}\nNA, ,007\n")
    assert (row["question"], row.get("answer"), row.get("prompt_version")) == ("NA", None, "007")


def test_json_values_arrive_as_text(read):
    rows = read(
        '{"question": "a", "answer": ["é", 1], "prompt_version": 3}\n'
        '{"question": "b", "answer": null, "prompt_version": NaN}\n'
    )
    assert [row.values for row in rows] == [
        {"question": "a", "answer": '["é", 1]', "prompt_version": "3"},
        {"question": "b"},
    ]


def test_a_row_knows_the_line_it_starts_on(read):
    rows = read('Title\r\nquestion,answer\r\na,"two\r\nlines"\r\n\r\nb,c\r\n')
    assert [(row.line, row["answer"]) for row in rows] == [(3, "two\nlines"), (6, "c")]


def test_flags(read):
    yes, no = ["1", "TRUE", "Yes", "1.0", "1,00"], ["0", "false", "NO", "0.0", "f"]
    rows = read("question;answer\n" + "".join(f"q;{label}\n" for label in yes + no))
    assert [row.flag("answer") for row in rows] == [True] * 5 + [False] * 5
    assert read('{"question": "q", "answer": false}')[0].flag("answer") is False


@pytest.mark.parametrize("label", ["maybe", "0.5", "2", "-1", "10", "1,000", ""])
def test_an_unclear_flag_is_refused(read, label):
    (row,) = read(f"question;answer\nq;{label}\n")
    with pytest.raises(ValueError, match=f"log.csv, line 2: answer is '{label}'"):
        row.flag("answer")


REFUSED = {
    "empty": ("\n", 1, "empty"),
    "no header": ("Why?\nHow?\n", 1, "header that names question, but found 'Why\\?'"),
    "repeated column": ("Title\nquestion,Question\na,b\n", 2, "question appears twice"),
    "long row": ("question,answer\na,b\nRed, or blue?,\n", 3, "3 values but the header has 2"),
    "short row": ("question,answer\na\n", 2, "1 value but the header has 2"),
    "tab in one column": ("question\na\tb\n", 2, "2 values but the header has 1"),
    "blank question": ("question,answer\n ,b\n", 2, "no value for question"),
    "unclosed quote": ('question,answer\na,"b\nc,d\n', 2, "quote is not closed"),
    "quote closed by another": ('question,answer\na,"b\nc,"d"\n', 2, "quote is not closed"),
    "binary": (CLEAN + "Is it open?,No\n" * 20 + "a,\0", 24, "not text"),
    "workbook with no header": (workbook(a=[["Why?"]]), 1, "header that names question"),
    "empty workbook": (workbook(a=[]), 1, "empty"),
    **{
        f"question {value}": (f'{{"question": {value}}}', 1, "question must be a string")
        for value in ("7", "true", '["a"]', '{"text": "a"}')
    },
    "huge value": ("question\n" + "x" * 200_000, 2, "value is over"),
    "huge line": ("x" * (MAX_LINE_CHARS + 1), 1, "line is over"),
    "json array": ('[{"question": "a"}]', 1, "one whole object on each line"),
    "broken json": ('{"question": "a"}\n{"question": \n', 2, "invalid JSON"),
    "deep json": ('{"a":' * 100_000, 1, "invalid JSON"),
    "repeated key": ('{"question": "a", "question": "b"}', 1, "question appears twice"),
    "missing key": ('{"question": "a"}\n{"query": "b"}', 2, "no value for question"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_an_ambiguous_file_is_refused_with_its_line_and_cause(read, fault):
    content, line, cause = REFUSED[fault]
    with pytest.raises(ValueError, match=f"log.csv, line {line}: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("encoding", "question"),
    [
        ("cp1252", "Isn’t delivery £5 – or 6 €?"),
        ("cp1252", "¿Dónde está mi señal?"),
        ("utf-8", "Où est 🙂?"),
    ],
)
def test_an_accent_after_many_plain_rows_is_read(read, encoding, question):
    content = "question\n" + "Where is my order?\n" * 12_000 + question
    assert read(content.encode(encoding))[-1]["question"] == question


def test_a_damaged_utf8_file_is_refused_and_not_garbled(read):
    content = ("question\n" + "Où est mon café ?\n" * 30).encode() + "Größe?".encode("cp1252")
    with pytest.raises(ValueError, match="line 32: the file is UTF-8, but this line is not"):
        read(content)


def test_a_workbooks_cells_read_as_they_show(read):
    header = ["question", "answer", "prompt_version"]
    rows = read(workbook(a=[[], header, ["Two\nlines\t?", True, 3], [404, 0.1 + 0.2, "#N/A"]]))
    assert [(row.line, *row.values.values()) for row in rows] == [
        (3, "Two\nlines\t?", "True", "3"),
        (4, "404", "0.3", "#N/A"),
    ]


def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, tmp_path):
    with pytest.raises(ValueError, match=r"table on each of the sheets \['may', 'june'\]"):
        read(workbook(may=CELLS, june=CELLS))
    with pytest.raises(ValueError, match=r"log\.csv as a workbook"):
        read(workbook(a=CELLS)[:500])
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        read_rows(tmp_path / "absent.csv", ["question"])
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit"):
        read_rows(tmp_path / "huge.csv", ["question"])


text = st.text("aé ,;|\t\n\"'{\u2028").map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    table=st.integers(1, 2).flatmap(lambda n: st.lists(st.tuples(*[text] * n), min_size=1)),
    delimiter=st.sampled_from(",;|\t"),
)
def test_what_a_csv_writer_wrote_is_read_back_or_refused(tmp_path_factory, table, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    header = ["question", "answer"][: len(table[0])]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *table])
    try:
        rows = [tuple(row.values.values()) for row in read_rows(path, header)]
    except ValueError:
        # Under a header of one column, a bare tab may as well begin a second one.
        assert any("\t" in row[0] for row in table if len(row) == 1)
    else:
        assert rows == table
