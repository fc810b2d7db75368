"""What a drill can find: each kind's title, and what to do about it."""

ADVICE = {
    "no_lookup": (
        "An effect has no lookup",
        (
            "Add one with @the_effect.verify. If the receiver drops repeats of op.key, give "
            "idempotent_for. If it cannot be asked, as with e-mail, declare no_lookup=True."
        ),
    ),
    "false_absent": (
        "A lookup says absent for a write that happened",
        (
            "Make the lookup search for what the effect sends, such as op.key, in the place where "
            "it sends it. If the receiver's search lags, raise settle."
        ),
    ),
    "false_found": (
        "A lookup finds a write that never happened",
        (
            "Make the lookup search for this very write, by op.key, and return ABSENT otherwise. "
            "If it searches by your own number, have the reset function clear the receiver."
        ),
    ),
    "lookup_cannot_tell": (
        "A lookup cannot tell",
        (
            "Return the write's result if it is there, and ABSENT if it is not. None, False and "
            "an exception all mean that a person must find out."
        ),
    ),
    "arguments_differ": (
        "Arguments differ on resume",
        (
            "Code between calls runs again on every resume. Move the clock, random values and "
            "reads into a step, and pass on its result."
        ),
    ),
    "hidden_write": (
        "A write is hidden in a step",
        (
            "Move the write into an @effect with a lookup, or into run.transaction if it is to "
            "your own tables. If the step's request only reads, declare @step(only_reads=True)."
        ),
    ),
    "written_twice": (
        "A write was made twice",
        ("Pass op.key to the receiver. Give idempotent_for only if it drops repeats of that key."),
    ),
    "different_outcome": (
        "An interrupted run ends differently",
        (
            "Have each lookup return what its effect returns, and keep no state outside the "
            "results of calls: a recorded step is not run again."
        ),
    ),
    "does_not_recover": (
        "An interrupted run does not go on",
        (
            "Remove the cause. If the run's own write changes what it assumed, give that "
            "assumption until= with the name of the write."
        ),
    ),
    "unchecked": (
        "A write went ahead unchecked",
        "Check the assumption's until= and max_age, and the effect's approval rule.",
    ),
    "does_not_finish": (
        "An undisturbed run does not finish",
        "Remove the cause, or give another input. Nothing can be drilled until it does.",
    ),
    "not_repeatable": (
        "The workflow cannot be run again with this input",
        (
            "Each trial is a new run. Give a reset function that clears the receiver or returns "
            "fresh input."
        ),
    ),
}

DRILLS = {
    "interruption": "Interruption",
    "network_timeout": "Network timeout",
    "schema_change": "Tool schema change",
    "approval_delay": "Approval delay",
    "context_drift": "Context drift",
}
