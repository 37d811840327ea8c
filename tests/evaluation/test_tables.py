import csv
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askonce.evaluation.tables import MAX_LINE_CHARS, read_rows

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
        return list(read_rows(path, ["question"], ["answer", "prompt_version"]))

    return read


def delimited(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Open{delimiter} ", "Open, ")


SAVED_AS = {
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
    "windows-1252": (CLEAN.encode("cp1252"), 3, "not UTF-8"),
    "utf-16": (CLEAN.encode("utf-16"), 1, "not UTF-8"),
    "utf-16 without a bom": (CLEAN.encode("utf-16-le"), 1, "not UTF-8"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 1, "spreadsheet"),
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


def test_a_workbook_or_a_missing_file_is_refused(tmp_path):
    path = tmp_path / "log.xlsx"
    with pytest.raises(ValueError, match=r"log\.xlsx: No such file"):
        next(read_rows(path, ["question"]))
    with zipfile.ZipFile(path, "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(ValueError, match=r"spreadsheet.*Save it as CSV"):
        next(read_rows(path, ["question"]))


def test_rows_come_before_the_rest_is_read(tmp_path):
    path = tmp_path / "log.csv"
    path.write_bytes(b"question\nfirst\n\xff")
    assert next(read_rows(path, ["question"]))["question"] == "first"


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
