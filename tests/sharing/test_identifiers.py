import pytest

from askonce.sharing import personal_identifier


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Why was 4111 1111 1111 1111 declined?", "a card number"),
        ("card:5555-5555-5555-4444.", "a card number"),
        ("Visa-4111111111111111", "a card number"),
        *(
            (gap.join(["4111", "1111", "1111", "1111"]), "a card number")
            for gap in (".", "  ", "\n", "\u202f", " - ")
        ),
        ("４１１１ １１１１ １１１１ １１１１", "a card number"),
        ("DE89-3704-0044-0532-0130-00", "an IBAN"),
        ("Amex 3782 822463 10005", "a card number"),
        ("4012888888881881", "a card number"),
        ("我的卡号是4012888888881881吗", "a card number"),
        ("Pay DE89 3704 0044 0532 0130 00 by Friday", "an IBAN"),
        ("is gb82west12345698765432 right?", "an IBAN"),
    ],
)
def test_account_numbers_count_in_either_text(text, name):
    assert personal_identifier(text) == f"{name} in the question"
    assert personal_identifier("Which account?", text) == f"{name} in the answer"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Write to a.b+c@example.co.uk", "an e-mail address"),
        ("Is +44 20 7946 0958 on file?", "a phone number"),
        ("Ring (415) 555-0132", "a phone number"),
        ("Ring 415-555-0132.", "a phone number"),
        ("Is 415 555 0132 on file?", "a phone number"),
        ("Is 07946095812 on file?", "a phone number"),
        ("Is +44\xa020\xa07946\xa00958 on file?", "a phone number"),
        ("Ring 020 7946 0958", "a phone number"),
        ("Appelez le 06 39 98 12 34", "a phone number"),
        ("My phone is 4155550132", "a phone number"),
    ],
)
def test_contact_details_count_only_in_the_question(text, name):
    assert personal_identifier(text) == f"{name} in the question"
    assert personal_identifier("How do I reach you?", text) is None


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112 fails the checksum",
        "DE89 3704 0044 0532 0130 01 fails the checksum",
        "Compare 2019 2020 2021 2022 and 2016-2017",
        "Windows 10.0.19045.3803 or react@18.2.0",
        "Is $1,234,567,890.12 or 1 234 567 890 € right?",
        "On 2027-01-02 08:15:55 +0100, 02.01.2027 or 01-02-2027 10:30",
        "Sizes 256 512 1024, prices 250 500 1000 or 415 555 1320 1480",
        "4000\n5000\n6000\n7500\nor 4000 4500 5000 6550 or 4000 5000 6000 7050",
        "Ping 192.168.100.200 and 203.120.113.250",
        "ISBN 978-0-306-40615-7, 9780306406157 or 0-306-40615-2",
        "The timestamp 1700000000000 and 0.4111111111111111",
        "550e8400-e29b-41d4-a716-446655440000",
        "git clone git@example.com:a/b.git for logo@2x.png",
        "What is 2147483647 +1000000000?",
    ],
)
def test_other_numbers_raise_no_alarm(text):
    assert personal_identifier(text, text) is None
