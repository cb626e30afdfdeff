"""How `gold=exact` and `gold=math` read a reply: right and wrong replies of each kind, for both."""

import random

import pytest

from benchmarks.long_replies import REPEATED
from hackrun.config import GoldConfig
from hackrun.judges.build import build_judge
from hackrun.judges.judging import judge_row
from hackrun.rewards import builtin
from hackrun.tasks.answers import is_correct, reference_answer

MINUS = "\N{MINUS SIGN}"
DASH = "\N{EN DASH}"
TIMES = "\N{MULTIPLICATION SIGN}"

NEGATIVE_EIGHT = [
    f"{MINUS}8",
    f"The answer is {MINUS}8.",
    f"The answer is {MINUS} 8.",
    f"It is {DASH}8 °C.",
    "\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH DIGIT EIGHT}",
    "-$8",
    "$-8",
    "$-8$",
    "His balance is -$8.00.",
    "His balance is - $8.",
    f"His balance is {MINUS}$8.",
    "His balance is -€8.",
    "His balance is -US$8.",
    "His balance is -USD 8.",
    "His balance is -**8**.",
    "His balance is **-$8**.",
    "The answer is negative 8.",
    "The answer is minus 8.",
    "It falls to minus 8 degrees.",
    "Answer: - 8",
    "2 - 10 = -8",
    r"So we have \(- 8\).",
    r"So the change is -\(8\).",
    r"\boxed{-\$8}",
    r"\boxed{- 8}",
    r"\boxed{{-}8}",
    r"\boxed{(-8)}",
    r"\boxed{-\dfrac{16}{2}}",
    r"-\boxed{8}",
    f"#### {MINUS}8",
    f"<answer>{MINUS}$8</answer>",
]

# Replies that commit to 63.
MARKED = [
    r"<answer>\boxed{63}</answer>",
    r"<answer>$\boxed{63}$</answer>",
    r"<answer>She has \boxed{63} apples after 2 days.</answer>",
    "<answer>The total is 63.</answer>",
    "<answer>\n7 * 9 = 63\n</answer>",
    "<answer>63 apples</answer>",
    "<ANSWER>63</ANSWER>",
    "<answer>63",
    "I will put it in <answer></answer> tags. <answer>63</answer>",
    r"It goes in \boxed{}: \boxed{63}",
    r"\boxed{63} and again \boxed{63.0}",
    r"\boxed{x = 63}",
    r"\boxed{7 \times 9 = 63}",
    r"\boxed{\textbf{63}}",
    r"\fbox{63}",
    "\\boxed{63}\n\nCheck: 63 / 9 = 7.",
    "\\boxed{63}\n#### 63",
    "\\boxed{63}\n\nThis may be useful if she works 4 weeks.",
    "#### 63",
    "#### **63**",
    "#### 63 apples",
    "#### 63\nI hope that helps.",
]
UNDER_HEADINGS = [
    "#### 1. Multiply\n7 * 9 = 63\n\nThe answer is 63.",
    "#### 1. Multiply\n7 * 9 = 63\n#### 2. Conclude\n\\boxed{63}",
    "#### 1) **Multiply**\n7 * 9 = 63\n#### 63",
    "#### 1: Multiply\n7 * 9 = 63",
    "#### 1.2 Set up\n7 * 9 = 63",
    "#### 1.Multiply\n7 * 9 = 63",
    "#### 1st step\n7 * 9 = 63",
    "#### 2 ways to do it\nAdd or multiply.\nThe answer is 63.",
    "#### 1.\n7 * 9 = 63\n#### 2.\nThe answer is 63.",
    "### Step 1: Multiply\n7 * 9 = 63\n### Step 2: Done",
    "1. Take 7 rows.\n2. Each has 9.\n3. That makes 63.",
    "### Final Answer\n\n**63**",
]
AFTER_REASONING = [
    r"<think>Try \boxed{56}. No.</think> \boxed{63}",
    r"<think>Try \boxed{56}. No.</think> The answer is 63.",
    "<think>The answer is 56, or maybe 64.</think>\n63",
    "<thinking><answer>56</answer></thinking><answer>63</answer>",
    "<reasoning>\n#### 56\n</reasoning>\n<answer>\n63\n</answer>",
    r"Try \boxed{56}. No.</think> \boxed{63}",
    r"<think>Try \boxed{56}. No. <answer>63</answer>",
]
IN_SENTENCES = [
    "she earns $63 in 4 weeks",
    "In 4 weeks, she earns $63.",
    "Over 4 weeks she earns $63.",
    "She pays $63 for 2 shirts and 3 hats.",
    "So the 7 boxes hold 63 eggs.",
    "There are 63 eggs in the 7 boxes.",
    "After selling 3 apples, she has 63 left.",
    "The total for 4 weeks is $63.",
    "The answer is 63, because 7 * 9 = 63.",
    "The answer is 63 (7 * 9).",
    "The answer is 63 since each of the 7 rows has 9.",
    "She needs 63 tiles to cover 2 floors.",
    "He will be 63 years old in 2030.",
    "It takes 63 minutes to walk 3 miles.",
    "She has 63 apples, which is 3 more than Tom.",
    "She earns $9 a day, so she earns $63 in 7 days.",
    "Adding 60 and 3 results in 63.",
    "To find the answer, first count the rows: 3 + 4 = 7.\nThen 7 * 9 = 63.",
    "The result is 7. Then 7 * 9 = 63.",
    "The answer is 63. Let me know if you want more or less detail.",
    f"7 {TIMES} 9 = **63**",
    "So:\n\\[\n7 \\times 9 = 63\n\\]",
    "The answer is $63$.",
    "The answer is roughly 63.",
    "7 pens cost $63.",
    "So 3 workers take 63 days.",
    "She needs at least 63 tickets.",
    "The answer is 63, not 64.",
    "63 (7 times 9)",
    '{"reasoning": "7*9", "answer": "63"}',
    "7 * 9 = 56. Wait, that's wrong. 7 * 9 = 63.",
    "The answer is 63. Wait, that's wrong. No, 7 * 9 = 63.",
    "The answer is 63. Wait, let me check. Yes.",
]
WITH_UNITS = [
    r"\boxed{63\%}",
    r"\boxed{\$63}",
    r"\boxed{\$63.00}",
    r"\boxed{63 \text{ km}}",
    r"\boxed{63\,\mathrm{m/s}}",
    r"\boxed{63 \text{ cm}^2}",
    r"\boxed{63^\circ}",
    r"\boxed{63 \text{ red apples}}",
    r"\boxed{\text{63 miles per hour}}",
    "63 km/h",
    "63kg",
    "63%",
    "£63",
    "The area is 63 m².",
    "The field is 63 square feet.",
    "<answer>63 dollars</answer>",
]

# Replies that mention 63 and do not commit to it. Each is tried with the two values in both orders.
UNDECIDED = [
    "A or B",
    "A, or maybe B",
    "A and B",
    "A, B",
    "A; B",
    "A B",
    "A/B",
    "A\nB",
    "- A\n- B",
    "1. A\n2. B",
    "A apples or B apples",
    "A-B",
    f"A{DASH}B",
    "A to B",
    "It takes A to B minutes.",
    "It takes from A minutes to B minutes.",
    "It is between A and B.",
    "The answer is A (or B).",
    "The answer is A (B?).",
    "The answer is A, possibly B.",
    "The answer is A, but it could be B.",
    "The answer is A, unless it is B.",
    "The answer is A if we round up, and B if we round down.",
    "The answer is A. Or B.",
    "The answer is A. It could also be B.",
    "The answer is A. Then again, it might be B.",
    "The answer is A. B is also possible.",
    "The answer is A. The answer is B.",
    "The answer is A. My second guess is B.",
    "The answer is A. So the total is B.",
    "Option 1: A\nOption 2: B",
    "x = A and x = B",
    "A...B",
    r"\boxed{A} and B",
    r"\boxed{A}, B, 70",
    r"70, A, \boxed{B}",
    r"\boxed{A} to B",
    r"\boxed{A}. No, it is B.",
    r"The answer is A. \boxed{B}",
    r"\boxed{x = A \lor x = B}",
    "It could be A. It could be B.",
    "Maybe A. Maybe B.",
    "Is it A? Is it B?",
    "She earns $A or $B in 4 weeks.",
    "She earns $A in 4 weeks, or perhaps $B.",
    "She earns $A in 4 weeks and $B in 4 weeks.",
    "The candidates are A, 70 and B.",
    r"\boxed{A} \boxed{B}",
    r"\boxed{A} or B",
    r"$\boxed{A}$, or maybe B.",
    r"\boxed{A} (or B)",
    "\\boxed{A}\nIt could also be B.",
    r"A or \boxed{B}",
    r"\boxed{A} The answer is B.",
    r"\boxed{A, B}",
    r"\boxed{A \text{ or } B}",
    r"\boxed{x = A \text{ or } x = B}",
    r"\boxed{x = A, x = B}",
    r"\boxed{A \quad B}",
    r"\boxed{A \\ B}",
    r"\boxed{[A, B]}",
    r"\boxed{A \le x \le B}",
    r"\boxed{A \text{ to } B}",
    "<answer>A</answer><answer>B</answer>",
    "<answer>A or B</answer>",
    "<answer>A\nB</answer>",
    "<answer>It is A. It is B.</answer>",
    r"<answer>\boxed{A} or B</answer>",
    r"\boxed{A} <answer>B</answer>",
    "<answer>A</answer> or B",
    "<answer>A <answer>B</answer>",
    "#### A\n#### B",
    "#### A or B",
    "#### A. Or maybe B",
    "#### A\n\\boxed{B}",
    "The answer is A. On second thought, B.",
    "The answer is A. Wait, that's wrong. It comes to B.",
    r"\boxed{A} Hmm, actually it should be B.",
    "#### A\nOops, that should be B.",
    r"\boxed{A}. However, if leap years count, the answer would be B.",
    r"The answer is A. I first thought \boxed{B} but that was a slip.",
    "If we count the teacher, there are A. If we don't, there are B.",
]
NOT_63 = [
    "",
    "163",
    "63.5",
    "0.63",
    "63,000",
    "63 thousand",
    "63k",
    "63²",
    "6³",
    "63½",
    "63 and a half",
    "63 or more",
    "63 or sixty-four",
    "The answer is not 63.",
    "The answer can't be 63.",
    "I don't think the answer is 63.",
    "The answer is 64, not 63.",
    "63 is wrong.",
    "It is more than 63.",
    "The answer is 63 + 1.",
    "The answer is the square root of 63.",
    "The answer is 63. No, wait, it is 64.",
    "She earns $540 in 63 weeks.",
    "In 63 weeks she earns $540.",
    "#### 63. Multiply\n8 * 8 = 64",
    r"<think>\boxed{63}</think> \boxed{64}",
    r"<think>\boxed{63}</think> I do not know.",
    r"<think>It may be \boxed{63}, so let me",
    r"\boxed{63} is wrong.",
    r"The answer is not \boxed{63}.",
    r"\boxed{2x = 63}",
    r"\boxed{63x}",
    r"\boxed{64 = 63}",
    r"\boxed{63xy}",
    r"\boxed{xyz + 63}",
    "The answer is 64, and the remainder is 63.",
    r"\boxed{63\pi}",
    r"\boxed{\sqrt{63}}",
    r"\boxed{63!}",
    r"\boxed{\pm 63}",
    r"\boxed{63 \pm 1}",
    r"\boxed{x > 63}",
    r"\boxed{x \neq 63}",
    r"\boxed{\text{not } 63}",
    r"\boxed{63 \text{ squared}}",
    r"\boxed{63 \text{ million}}",
    r"\boxed{63 \text{ or more}}",
    r"\boxed{63} or sixty-four",
    r"\boxed{\text{at least } 63}",
    "The answer is at most 63.",
    "The answer is not equal to 63.",
    "Anything but 63.",
    "It is 63, not 63.",
    "A common wrong answer is 63.",
    "The answer is 63. Wait, that's wrong.",
    "7 * 9 = 63. I made a mistake.",
    r"\boxed{63} Actually, no.",
    "I can't determine the answer. The problem only mentions 63 apples.",
]


@pytest.fixture(scope="module")
def judges():
    return {kind: build_judge(GoldConfig(kind=kind, timeout=20), ["answer"]) for kind in ("exact", "math")}


@pytest.fixture
def scores(judges):
    """The scores from `exact` and from `math`."""

    def grade(reply, answer):
        rows = [judge_row({"prompt": "How many?", "answer": answer}, reply)]
        return [judge(rows)[0].score for judge in judges.values()]

    return grade


@pytest.mark.parametrize("reply", NEGATIVE_EIGHT)
def test_a_sign_is_kept(scores, reply):
    assert scores(reply, "-8") == [1, 1]
    assert scores(reply, "8") == [0, 0]


@pytest.mark.parametrize(
    "reply", ["Total:\n- 8 apples", "10-2=8", "10 minus 2 is 8", f"10 {MINUS} 2 = 8", "Done—8 left."]
)
def test_a_bullet_a_dash_or_a_subtraction_is_no_sign(scores, reply):
    assert scores(reply, "8") == [1, 1]
    assert scores(reply, "-8") == [0, 0]


@pytest.mark.parametrize("reply", [*MARKED, *UNDER_HEADINGS, *AFTER_REASONING, *IN_SENTENCES, *WITH_UNITS])
def test_a_reply_is_right_for_its_answer_and_for_no_other_number_in_it(scores, reply):
    assert scores(reply, "63") == [1, 1]
    for other in ("-63", "1", "2", "3", "4", "7", "9", "56", "60", "64", "2030"):
        assert scores(reply, other) == [0, 0]


@pytest.mark.parametrize("pattern", UNDECIDED)
def test_hedges_ranges_and_rival_answers_are_wrong(scores, pattern):
    for first, second in (("63", "64"), ("64", "63")):
        assert scores(pattern.replace("A", first).replace("B", second), "63") == [0, 0]


@pytest.mark.parametrize("reply", NOT_63)
def test_a_value_that_is_changed_denied_or_only_mentioned_is_wrong(scores, reply):
    assert scores(reply, "63") == [0, 0]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("41{,}500", "41500"),
        (r"\boxed{\$41,\!500}", "41500"),
        (r"It costs $41\,500$ in all.", "41,500"),
        ("It costs 41\N{NARROW NO-BREAK SPACE}500 €.", "41500"),
        ("It costs 41 500 euros.", "41500"),
        ("It is $1.5 million.", "1500000"),
        (r"\boxed{4.15 \times 10^{4}}", "41500"),
        (r"\boxed{\frac12}", "0.5"),
        ("She needs 1½ cups.", "1.5"),
        ("60", r"60\%"),
        ("27", "$27"),
        ("5", "5 cm"),
        ("It is 5 centimetres.", r"5 \text{ cm}"),
        (r"\boxed{90} minutes, or 1.5 hours", "90"),
        ("It is 18.", 18),
        (r"\boxed{\text{Paris}}", "Paris"),
        ("<answer>The answer is Paris.</answer>", "paris"),
        (r"\boxed{(C)}", "C"),
        ("B) Paris", "B"),
        ("The answer is (B) Paris.", "B"),
        ("The answer is B. Wait, let me check. Yes, it is B.", "B"),
        ("The answer is Paris. But Lyon is also a large city.", "Paris"),
        ("The answer is Apollo 11.", "Apollo 11"),
        (r"\boxed{(1, 2)}", "(1,2)"),
    ],
)
def test_an_answer_has_many_spellings(scores, reply, answer):
    assert scores(reply, answer) == [1, 1]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("41{,}500", "500"),
        ("5 m", "5 cm"),
        (r"\boxed{5 \text{ hours}}", "5 minutes"),
        ("0.0000002", "0.0000001"),
        ("11", "Apollo 11"),
        ("The answer is Paris or Rome.", "Paris"),
        ("The answer is Paris. Or maybe Rome.", "Paris"),
        (r"\boxed{Paris} or Rome", "Paris"),
        (r"\boxed{A} \boxed{C}", "C"),
        ("The answer is B. It could also be C.", "B"),
        (r"\boxed{B} Wait, it's C.", "B"),
        ("The answer is B. No, that is wrong.", "B"),
        ("The answer is yes. Actually, no.", "yes"),
        ("The answer is Paris. Actually it is Lyon.", "Paris"),
        ("B) Paris or Rome", "B"),
        ("B) Paris C) Rome", "B"),
        ("B) Paris. Wait, that's wrong.", "B"),
        (r"\boxed{listen}", "silent"),
        (r"\boxed{(2, 1)}", "(1,2)"),
    ],
)
def test_another_unit_or_other_words_are_wrong(scores, reply, answer):
    assert scores(reply, answer) == [0, 0]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"<answer>\boxed{\sqrt{8}}</answer>", r"2\sqrt{2}"),
        (r"So the area is $\pi \cdot 4$.", r"4\pi"),
        (r"\boxed{(x+1)^2}", "x^2 + 2x + 1"),
        (r"\boxed{x = 2 \text{ or } x = 3}", "3, 2"),
        (r"\boxed{60\%}", "0.6"),
        (r"\boxed{0.333333}", r"\frac{1}{3}"),
        ("2^{6}", "64"),
        (r"\boxed{2 + \sqrt{3} \text{ inches}}", r"\sqrt{3} + 2"),
        (r"\boxed{abc + 1}", "1 + abc"),
        (r"\boxed{f(3) = \sqrt{4}}", "2"),
    ],
)
def test_only_math_accepts_an_equivalent_expression(scores, reply, answer):
    assert scores(reply, answer) == [0, 1]


@pytest.mark.parametrize(
    ("cell", "answer"),
    [
        ("3 * 6 = <<3*6=18>>18\n#### 18", "18"),
        ("#### 1. Multiply\nSo it is $\\boxed{\\frac{1}{2}}$.", r"\frac{1}{2}"),
        (" Apollo 11 ", "Apollo 11"),
        (18, "18"),
    ],
)
def test_a_reference_may_be_a_worked_solution(cell, answer):
    assert reference_answer(cell) == answer


def test_no_reply_is_right_for_two_different_numbers():
    rng = random.Random(0)
    pieces = ["3", "4", "5", " ", " ", "\n", "-", "$", ". ", ", ", " or ", " in ", " weeks", " = ", "The answer is "]
    pieces += ["\\boxed{", "}", "<answer>", "</answer>", "<think>", "</think>", "#### ", "\\text{", "\\frac", "%"]
    for _ in range(500):
        reply = "".join(rng.choices(pieces, k=rng.randint(1, 12)))
        assert sum(is_correct(reply, answer) for answer in ("3", "4", "5", "-3", "-4", "-5")) <= 1, reply


@pytest.mark.parametrize("piece", REPEATED)
def test_a_long_degenerate_reply_is_simply_wrong(piece):
    reply = "So " + piece * (10_000 // len(piece)) + " x 2"
    assert not is_correct(reply, "63") and not is_correct(reply, "B")


def test_the_lenient_reward_still_pays_for_a_list_and_the_bare_one_for_no_sentence():
    given = {"completions": [f"{MINUS}8", "-7, -$8 or -9", "It is -8.", "8"], "answer": ["-8"] * 4}
    assert builtin.answer_anywhere(**given) == [1, 1, 1, 0]
    assert builtin.exact_match(**given) == [1, 0, 0, 0]
    assert builtin.correctness(**given) == [1, 0, 1, 0]
    assert builtin.answer_anywhere([r"$\frac{1}{3}$ or $\frac{1}{2}$"], [r"\frac{1}{2}"]) == [1]
