"""Importing this registers the workflows of the demo that has run on the data folder."""

import logging

from runsconsole.demo import examples
from runsconsole.demo.posting.workflow import post_invoices
from runsconsole.demo.tour.memory import Memory

__all__ = ["post_invoices"]

# Some examples import large packages, which a folder without their runs need not wait for.
if Memory.read().examples:
    for _name in examples.MODULES:
        try:
            examples.load(_name)
        except Exception:  # One broken example must not stop the worker of all the others.
            logging.getLogger(__name__).exception("The example %s cannot be loaded.", _name)
