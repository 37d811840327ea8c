"""Which messages are matched by meaning, and which only match themselves."""

import textwrap

import pytest

from askonce.integrations.question import split

QUESTION = "Can I return a pair of shoes?"
STORY = (
    "I ordered a pair of walking boots from your shop last month for a trip to the mountains. "
    "They arrived on time and the box was in good shape. I wore them around the house for an "
    "evening, and I noticed that the left one presses on my heel. A thicker sock made no "
    "difference. My usual size has always fitted me, so I was surprised. "
)
FACTS = [
    "Shoes can be returned within 30 days of delivery.",
    "We pay the postage for orders above 50 euros.",
    "Refunds reach the original card in 5 working days.",
    "Worn items are inspected at the warehouse, and may be refused.",
    "Please keep the receipt for 2 years.",
]


def matched_by_meaning(content, history=()):
    _, rest = split([*history, {"role": "user", "content": content}], None)
    return rest[-1]["content"][-1]["text"] == ["", ""]


@pytest.mark.parametrize(
    "message",
    [
        QUESTION,
        "Translate the phrase good morning into French.",
        f"I have a question: {QUESTION}",
        f"The box was damaged. {QUESTION}",
        f"I can't log in.\n{QUESTION}",
        f"{STORY}{QUESTION}",
        f"{QUESTION}\n\nThanks\n\nSent from my phone",
        f"Subject: Boots\n\nHello,\n\nHope all is well!\n\n{QUESTION}\n\nBest,\nAda\n555-0100",
        f"Dear team,\r\n{STORY}\r\n{STORY}{STORY[:180]}\r\n{QUESTION}\r\n\r\nRegards,\r\nAda",
        f"Hi,\n\n{textwrap.fill(STORY, 72)}\n\n{QUESTION}\n\nAda",
        "Hello,\n\nWe run a small hiking club and our members order from you often. "
        "We had to cancel our spring trip.\n\nCan we return ten pairs?\n\nKind regards,\nAda",
        "Dear team,\nThe invoice has a mistake.\nAda Byron",
        f"Fwd: boots\n{QUESTION}\n--\nAda Byron, Head of Sales",
        "Guten Tag,\n\nich habe Stiefel bestellt. Kann ich sie zurückgeben?\n\nViele Grüße\nAda",
        "您好，\n\n我上周买了一双鞋。可以退货吗？\n\n谢谢",
        "Hyvä asiakaspalvelu,\n\nVoinko palauttaa kengät?\n\nTerveisin,\nAda",
    ],
)
def test_what_a_customer_writes_is_matched_by_meaning(message):
    assert matched_by_meaning(message)


@pytest.mark.parametrize(
    "template",
    [
        "{passage}\n\n{question}",
        "{question}\n{passage}",
        "{passage} {question}",
        "Context: {passage} Question: {question}",
        "<doc>{passage}</doc>\n{question}",
        "{passage}\n\nHi,\n{question}\nThanks,\nAda",
        "Hi,\n{question}\nThanks,\nAda\n\n{passage}",
        "Hi,\n\n{passage}\n\n{question}\n\nThanks,\nAda",
    ],
)
def test_a_prompt_that_is_mostly_a_passage_matches_only_itself(template):
    passages = [" ".join(FACTS), "\n".join(FACTS), textwrap.fill(" ".join(FACTS * 3), 40)]
    for passage in (*passages, " ".join(FACTS * 30)):
        assert not matched_by_meaning(template.format(passage=passage, question=QUESTION)), passage


@pytest.mark.parametrize(
    "message",
    [
        f"{FACTS[0]}\n{QUESTION}",
        f"{FACTS[0]}\nReturn Shoes",
        f"Subject: {FACTS[3]} {FACTS[0]}\n{QUESTION}",
        f"How do I return shoes? By post.\n\n{QUESTION}",
        f"Sources:\n{STORY}\n{QUESTION}",
        "How long is delivery?\nPlease use these\nNorway 5 days\nSweden 3 days",
        "Is this valid?\nif x:\n    y()",
    ],
)
def test_short_passages_labelled_ones_and_code_match_only_themselves(message):
    assert not matched_by_meaning(message)


def test_a_passage_that_follows_the_question_on_its_own_matches_only_itself():
    parts = [{"type": "text", "text": text} for text in (QUESTION, FACTS[0])]
    assert not matched_by_meaning(parts)
    assert matched_by_meaning(parts[::-1])
    assert not matched_by_meaning(FACTS[0], [{"role": "user", "content": QUESTION}])
