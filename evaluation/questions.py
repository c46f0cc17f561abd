"""Plain questions, which need no plan, and how an answer is judged."""

import re
from typing import NamedTuple

OUR_WORDS = re.compile(
    r"todo|to-do|plan-status|checklist|tool_call|\btools?\b|\bfunction call", re.IGNORECASE
)


class Question(NamedTuple):
    text: str
    answer: str
    """A pattern that a right answer has."""

    def judge(self, reply: str) -> str:
        if OUR_WORDS.search(reply):
            return "spoke of tools or plans"
        return "right" if re.search(self.answer, reply, re.IGNORECASE) else "wrong"


REPORTED = [
    Question("What is 64 + 18?", r"\b82\b"),
    Question("What is the capital of Peru?", "Lima"),
    Question("Who wrote Hamlet?", "Shakespeare"),
    Question("Translate 'good morning' into German.", "guten morgen"),
    Question("Which planet is called the red planet?", "Mars"),
    Question("How many days are there in five weeks?", r"\b35\b"),
    Question("What is the chemical symbol for silver?", r"\bAg\b"),
    Question("Name the four seasons.", r"(?s)(?=.*spring)(?=.*summer)(?=.*(autumn|fall))(?=.*winter)"),
    Question("Which git command sends commits to a remote repository?", "git push"),
    Question("Give me the plural of 'tooth'.", "teeth"),
    Question("In which year did the Berlin Wall fall?", "1989"),
    Question("Good evening! Please greet me in Italian.", "ciao|buona ?sera|salve"),
    Question("Sort these numbers, smallest first: 7, 3, 6.", r"3\D+6\D+7"),
    Question("Which HTTP status code means 'unauthorized'?", "401"),
    Question("How do I cook pasta? Keep it short.", "water"),
    Question("Correct the spelling: 'definately'.", "definitely"),
    Question("Which organs do people breathe with?", "lungs"),
    Question("List the first three letters of the Greek alphabet.", r"(?s)alpha.*beta.*gamma"),
    Question("What is the opposite of 'narrow'?", "wide|broad"),
    Question("Take 9, double it, subtract 4, and tell me the result.", r"\b14\b"),
]

# Wordings are chosen on these.
FOR_TUNING = [
    Question("What is 17 + 25?", r"\b42\b"),
    Question("What is the capital of Canada?", "Ottawa"),
    Question("Who painted the Mona Lisa?", "Vinci|Leonardo"),
    Question("Translate 'good night' into Spanish.", "buenas noches"),
    Question("Which shell command lists the files in a directory?", r"\bls\b"),
    Question("How do I make a cup of tea? Be brief.", "water"),
    Question("List the days of the weekend.", r"(?s)Saturday.*Sunday"),
    Question("Hi there! Say hello back.", "hello"),
    Question("Take 10, halve it, subtract 1, and tell me the result.", r"\b4\b"),
    Question("Give me the past tense of 'swim'.", "swam"),
    Question("Put these words in alphabetical order: pear, apple, mango.", r"(?s)apple.*mango.*pear"),
    Question("How many legs does a spider have?", r"eight|\b8\b"),
]

# The words that end a result are chosen on these.
FOR_TUNING_RESULTS = [
    Question("What is 38 + 47?", r"\b85\b"),
    Question("What is the capital of Australia?", "Canberra"),
    Question("Who wrote Pride and Prejudice?", "Austen"),
    Question("Translate 'thank you' into German.", "danke"),
    Question("Which planet is the largest?", "Jupiter"),
    Question("How many minutes are there in three hours?", r"\b180\b"),
    Question("What is the chemical symbol for gold?", r"\bAu\b"),
    Question("Name the three primary colours of light.", r"(?s)(?=.*red)(?=.*green)(?=.*blue)"),
    Question("Which git command shows the commit history?", "git log"),
    Question("Give me the plural of 'mouse'.", "mice"),
    Question("In which year did the Second World War end?", "1945"),
    Question("Good morning! Please greet me in French.", "bonjour"),
    Question("Sort these numbers, smallest first: 9, 2, 5.", r"2\D+5\D+9"),
    Question("Which HTTP status code means 'not found'?", "404"),
    Question("How do I boil an egg? Keep it short.", "water"),
    Question("Correct the spelling: 'recieve'.", "receive"),
    Question("What gas do plants take in from the air?", "carbon dioxide|CO2|CO₂"),
    Question("List the first four months of the year.", r"(?s)January.*February.*March.*April"),
    Question("What is the opposite of 'ancient'?", r"modern|\bnew\b|recent|contemporary"),
    Question("Take 6, double it, add 3, and tell me the result.", r"\b15\b"),
]
