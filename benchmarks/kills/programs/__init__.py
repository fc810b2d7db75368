"""The same job for each contestant: post every invoice, one after another.

A peer's program is started again after each kill, with its variant as the only argument. Its last
line of output is the JSON list of the invoices that it leaves for a person.
"""
