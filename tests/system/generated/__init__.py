"""Random workflows, put through random trouble, and judged at the receiver.

| Module | Job |
|---|---|
| `syntax` | Programs as trees, which print as the Python that is run. |
| `programs`, `edits` | Draw a program, and its next version. |
| `world`, `receiver` | What programs read, and where their writes land. |
| `workers`, `threads` | Run the engine one pass at a time, in an order that the seed fixes. |
| `people` | The operator and the reviewer. |
| `model`, `judge` | What a program should write, and whether it did. |
| `story` | One seed, from the start of a run to its end. |
| `seeds` | Tells the stories of a range of seeds, and tallies them. |
| `handling` | Programs of another kind, which catch failures and undo their writes. |

A new kind of call needs a node in `syntax`, a shape in `programs`, and a method of `model.Plain`.
"""
