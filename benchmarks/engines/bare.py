"""The floor: one flushed insert a step, and nothing else."""

import os
import time

import psycopg


def steps(count):
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection:
        connection.execute("CREATE TABLE step (number int PRIMARY KEY, value text)")
        began = time.time()
        for number in range(count):
            connection.execute("INSERT INTO step VALUES (%s, %s)", (number, str(number)))
        return count / (time.time() - began)
