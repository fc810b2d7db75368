from runsconsole.demo.scenarios.contracts.clauses import Clause, extract_clauses

LICENCE = """\
Files: *
License: House
 Permission is hereby granted by A. B. Example INC. Of Rome to copy
 this work. Copies must retain this notice in full and unchanged.
 .
 THE WORK IS PROVIDED "AS IS", WITH ALL ITS FAULTS. The weather
 was fine on the day that it was written.

# Copies must retain this notice
# in full and unchanged.

Termination

Either party may terminate this agreement at any time
"""


def test_clauses_are_whole_sentences_with_their_kind_and_line_and_count_once():
    assert extract_clauses(LICENCE) == [
        Clause(
            "Grant",
            3,
            "Permission is hereby granted by A. B. Example INC. Of Rome to copy this work.",
        ),
        Clause("Notice", 4, "Copies must retain this notice in full and unchanged."),
        Clause("Warranty", 6, 'THE WORK IS PROVIDED "AS IS", WITH ALL ITS FAULTS.'),
        Clause("Termination", 14, "Either party may terminate this agreement at any time"),
    ]


def test_line_ends_make_no_difference():
    assert extract_clauses(LICENCE.replace("\n", "\r\n")) == extract_clauses(LICENCE)
