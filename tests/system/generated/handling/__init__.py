"""Random workflows that handle their own trouble: fallbacks, sagas, undos, cancels and turns.

Which branch such a program takes depends on what happens to it, so no plain run of its text can
say what it should write. It is judged by what its own code was told, against the receiver.

| Module | Job |
|---|---|
| `programs` | Draws the text of a program, before and after a patch. |
| `witness` | The context that programs call. It reports what each call gave the code. |
| `provider` | Where their writes land, and what goes wrong there. |
| `judge` | Compares the two. |
| `story` | One seed, from the start of a run to its end. |
"""
