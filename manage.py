#!/usr/bin/env python
"""The `runsconsole` command, under the name that Django developers look for."""

from runsconsole.cli import main

if __name__ == "__main__":
    main()
