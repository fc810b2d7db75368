"""An outside system inside the test's process. It keeps repeats, so a duplicate always shows."""

from runsconsole import ABSENT, effect


class Books:
    def __init__(self):
        self.entries = []  # (key, value) of each write that landed.
        self.reversals = []  # The same, for undos.
        self.calls = []  # The Operation of each attempt that arrived, landed or not.
        self.lookups = 0
        self.lookup_down = False
        self._faults = []

    @property
    def values(self):
        return [value for _, value in self.entries]

    @property
    def reversed(self):
        return [value for _, value in self.reversals]

    def fail(self, *errors, value=None, lands=False):
        """The next attempts, or the next with this value, raise these errors, one each."""
        self._faults += [(value, error, lands) for error in errors]

    def lose_reply(self, value=None):
        self.fail(TimeoutError("no reply"), value=value, lands=True)

    def lose_request(self, value=None):
        self.fail(TimeoutError("no reply"), value=value)

    def heal(self):
        self._faults.clear()
        self.lookup_down = False

    def effect(self, label="Post", *, lookup=True, undo=True, **options):
        """An effect that takes a value, and returns it."""

        @effect(label, **options)
        def post(op, value, credential=None):
            return self._write(self.entries, op, value)

        if lookup:
            post.verify(lambda op, *_: self._find(self.entries, op))
        if undo:
            reverse = post.undo(lambda op, value, *_: self._write(self.reversals, op, value))
            if lookup:
                reverse.verify(lambda op, *_: self._find(self.reversals, op))
        return post

    def _write(self, book, op, value):
        self.calls.append(op)
        fault = next((fault for fault in self._faults if fault[0] in (None, value)), None)
        if fault is None or fault[2]:
            book.append((op.key, value))
        if fault:
            self._faults.remove(fault)
            raise fault[1]
        return value

    def _find(self, book, op):
        self.lookups += 1
        if self.lookup_down:
            raise ConnectionError("the lookup is down")
        return dict(book).get(op.key, ABSENT)
