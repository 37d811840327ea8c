"""Fits the sharing check's small model, and writes src/askonce/sharing/weights.npz.

    python training/sharing_fit.py DATA

DATA holds fit/, the public pairs. It takes about three minutes.

A line says only that its answer is personal, not which repeated word makes it so. The odds of
"personal" are therefore the sum of the odds of the whole text and of each echo, and the fit finds
out by itself which of them explains the label.
"""

import random

import numpy as np
from labelled import data_folder
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit
from sharing_examples import Composer
from sharing_lines import Example, written

from askonce.sharing import small_model
from askonce.sharing.echoes import Echo, find_echoes
from askonce.sharing.small_model import ECHO_SLOTS, KINDS, TEXT_SLOTS, hashed, text_features
from askonce.sharing.tokens import Text

TEXT_PENALTY = 0.15
ECHO_PENALTY = 0.3
# This share of the composed examples hides its wording, as a language unknown to the model would.
WITHOUT_WORDING = 0.15


def sparse(rows: list, width: int, values: list | None = None) -> csr_array:
    starts = np.cumsum([0, *map(len, rows)])
    data = np.ones(starts[-1]) if values is None else np.concatenate(values)
    return csr_array((data, np.concatenate(rows), starts), shape=(len(rows), width))


def features(examples: list[Example]) -> tuple[csr_array, csr_array, np.ndarray, np.ndarray]:
    """A row for each example, a row for each echo, the example that each echo belongs to, and
    whether each example's label is known to come from an echo."""
    rng = random.Random(0)
    texts, echoes, owners, needs_echo = [], [], [], []
    for number, example in enumerate(examples):
        question, answer = Text(example.question), Text(example.answer)
        texts.append(text_features(question, answer))
        hidden = example.weight < 1 and rng.random() < WITHOUT_WORDING
        found = list(find_echoes(question, answer))
        known = [echo for echo in found if is_the_known_echo(echo, example, answer)]
        needs_echo.append(bool(known))
        for echo in known or found:
            echoes.append(hashed(echo.form + ([] if hidden else echo.wording), ECHO_SLOTS))
            owners.append(number)
    slots, values = zip(*texts, strict=True)
    texts = sparse(slots, TEXT_SLOTS, values)
    return texts, sparse(echoes, ECHO_SLOTS), np.array(owners), np.array(needs_echo)


def is_the_known_echo(echo: Echo, example: Example, answer: Text) -> bool:
    known = Text(example.echoed.lower()).spellings
    return answer.spellings[echo.in_answer].lower() in known


def fit(examples: list[Example]) -> dict[str, np.ndarray]:
    texts, echoes, owners, needs_echo = features(examples)
    # A feature that is met only once or twice gets no weight, which keeps the file small.
    text_slots, echo_slots = (
        np.flatnonzero((rows > 0).sum(axis=0) > 2) for rows in (texts, echoes)
    )
    texts, echoes = texts[:, text_slots], echoes[:, echo_slots]
    labels = np.array([[example.label == kind for kind in KINDS] for example in examples])
    weights = np.array([[example.weight] * len(KINDS) for example in examples])
    # A reworded question is no real answer, so it teaches only that its echoes are harmless.
    weights[[example.label == "repeated" for example in examples], 1:] = 0

    def split(parameters):
        echo, text = np.split(parameters, [len(echo_slots)])
        return text.reshape(-1, len(KINDS)), echo

    def loss_and_gradient(parameters):
        text, echo = split(parameters)
        log_odds = texts @ text
        text_odds, echo_odds = (
            np.exp(log_odds[:, 0].clip(-50, 50)),
            np.exp((echoes @ echo).clip(-50, 50)),
        )
        text_odds[needs_echo] = 0
        personal_odds = text_odds + np.bincount(owners, echo_odds, len(examples))
        log_odds[:, 0] = np.log(personal_odds)
        loss = (weights * (np.logaddexp(0, log_odds) - labels * log_odds)).sum()
        errors = weights * (expit(log_odds) - labels)
        echo_errors = (errors[:, 0] / personal_odds)[owners] * echo_odds
        errors[:, 0] *= text_odds / personal_odds
        loss += (TEXT_PENALTY * (text**2).sum() + ECHO_PENALTY * (echo**2).sum()) / 2
        echo_gradient = echoes.T @ echo_errors + ECHO_PENALTY * echo
        text_gradient = texts.T @ errors + TEXT_PENALTY * text
        return loss, np.concatenate([echo_gradient, text_gradient.ravel()])

    start = np.zeros(len(echo_slots) + len(text_slots) * len(KINDS))
    found = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    text, echo = np.zeros((TEXT_SLOTS, len(KINDS)), np.int8), np.zeros(ECHO_SLOTS, np.int8)
    text[text_slots], echo[echo_slots] = map(as_bytes, split(found.x))
    return {"text": text, "echo": echo}


def as_bytes(weights: np.ndarray) -> np.ndarray:
    return np.round(weights / small_model.WEIGHT_STEP).clip(-127, 127).astype(np.int8)


def main() -> None:
    lines = [line for line in written() if not line.held_out]
    examples = list(Composer(lines, data_folder(__doc__)).examples())
    np.savez_compressed(small_model.WEIGHTS, **fit(examples))
    print(f"Fitted on {len(lines):,} written lines, {len(examples):,} examples in all.")


if __name__ == "__main__":
    main()
