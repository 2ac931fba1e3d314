"""Lay messages out as one conversation, and join each tool call to its run and its result."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from tracing.analysis import jsontext
from tracing.analysis.trace import Call, Entry, Message, ModelCall, Step, Turn

# Shorter ids, such as `call_0`, come from a counter and recur.
_UNIQUE_ID_LENGTH = 12


class Timeline:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.calls: list[Call] = []
        self.turns: list[Turn] = []
        self._turn: Turn | None = None
        self._unanswered: dict[str, deque[Call]] = {}
        self._latest_calls: deque[Call] = deque()
        self._seen: dict[Hashable, list[Entry]] = defaultdict(list)
        self._previous: tuple[list[Message], dict[Hashable, int], Turn | None] = [], {}, None
        self._silent: Step | None = None
        self._turn_at: dict[int, Turn] = {}

    def add(
        self,
        message: Message,
        step: Step | None = None,
        seen_by: Step | None = None,
        message_index: int | None = None,
    ) -> Entry:
        """Append a message; `step` is the one that produced it."""
        if message.role == "user":
            self._open_turn(message.text or "")
        entry = Entry(
            message=message,
            turn=self._turn or self._open_turn(""),
            position=len(self.entries),
            step=step,
            seen_by=seen_by,
            message_index=message_index,
        )
        self.entries.append(entry)
        if message.role == "assistant":
            self._add_requests(entry)
        elif message.role == "tool" and (call := self._call_answered_by(message)):
            call.shown = entry
            entry.calls.append(call)
        return entry

    def add_model_call(self, step: Step, call: ModelCall) -> None:
        """Append what is new in a call's input, then its output."""
        messages, known = call.input, len(self.entries)
        previous, occurrences, turn = self._previous
        if messages[: len(previous)] != previous:
            previous, occurrences, turn = [], {}, None
        silent = self._silent if previous else None
        self._silent = step if call.output is None and step.error is None else None
        if messages:
            self._turn = turn
        for message in messages[len(previous) :]:
            key = _identity(message)
            nth = occurrences[key] = occurrences.get(key, 0) + 1
            seen = self._seen[key]
            if nth > len(seen) and message.role == "assistant" and silent and silent.model:
                # That call's span lost its output, and here it is.
                silent.model.output = message
                seen.append(self.add(message, silent))
                silent = None
            elif nth > len(seen):
                seen.append(self.add(message, seen_by=step))
            elif message.role != "system":
                # With several agents at work, each call goes on with its own turn.
                self._turn = seen[nth - 1].turn
        if messages and messages[-1].role == "user" and len(self.entries) == known:
            # The same question asked afresh: this call knows nothing of earlier attempts.
            self._open_turn(messages[-1].text or "")
        self._previous = messages, occurrences, self._turn
        self._turn_at[step.order] = self._turn or self._open_turn("")
        if call.output:
            self._seen[_identity(call.output)].append(self.add(call.output, step))

    def add_runs(self, runs: list[Step]) -> None:
        """Join tool steps to the calls that asked for them: by id, else by arguments, else name."""
        own = [call for call in self.calls if call.asked_at]
        waiting = [call for call in self.calls if not call.asked_at and not call.shown]
        for key_of_call, key_of_run in _MATCHES:
            runs = _join(own + waiting, runs, key_of_call, key_of_run)
        if runs:
            self._add_unrequested(runs)

    def _add_unrequested(self, runs: list[Step]) -> None:
        turns = deque(sorted(self._turn_at.items()))
        turn = turns[0][1] if turns else self._open_turn("")
        for run in runs:
            while turns and turns[0][0] < run.order:
                turn = turns.popleft()[1]
            call = Call(key=run.id, name=run.name, arguments=run.input, turn=turn, run=run)
            if call.facts and call.facts.raw_arguments is not None:
                call.arguments = jsontext.as_text(call.facts.raw_arguments)
            self.calls.append(call)
        self.calls.sort(key=lambda call: call.asked_at.order if call.asked_at else -1)
        for turn in self.turns:
            turn.calls.clear()
        for position, call in enumerate(self.calls):
            call.position = position
            call.turn.calls.append(call)

    def _open_turn(self, request: str) -> Turn:
        self._turn = Turn(request)
        self.turns.append(self._turn)
        return self._turn

    def _add_requests(self, entry: Entry) -> None:
        entry.turn.replies.append(entry)
        owner = entry.step.id if entry.step else f"history-{entry.position}"
        same_id: dict[str, deque[Call]] = {}
        for n, request in enumerate(entry.message.requests):
            call = Call(
                key=f"{owner}/{n}",
                id=request.id,
                name=request.name,
                arguments=request.arguments,
                turn=entry.turn,
                position=len(self.calls),
                request=entry,
            )
            for calls in (self.calls, entry.calls, entry.turn.calls):
                calls.append(call)
            same_id.setdefault(request.id, deque()).append(call)
        # Some providers reuse ids, so a result belongs to the latest call with its id.
        self._unanswered.update(same_id)
        if entry.calls:
            self._latest_calls = deque(entry.calls)

    def _call_answered_by(self, message: Message) -> Call | None:
        if message.call_id and message.call_id in self._unanswered:
            waiting = self._unanswered[message.call_id]
            return waiting.popleft() if waiting else None
        latest = self._latest_calls
        while latest and latest[0].shown:
            latest.popleft()
        for call in latest:
            if not call.shown and may_answer(message, call.id) and message.name in ("", call.name):
                return call
        return None


def may_answer(result: Message, request_id: str) -> bool:
    """Whether a result can belong to a request although their ids differ."""
    # OpenLLMetry gives a Responses call its item's id, and the result its `call_id`.
    return not (request_id and result.call_id) or request_id.startswith("fc_")


def _identity(message: Message) -> Hashable:
    """What stays the same when a framework replays a message, which few do faithfully."""
    if message.requests:
        return tuple(
            request.id
            if len(request.id) >= _UNIQUE_ID_LENGTH
            else _signature(request.name, request.arguments)
            for request in message.requests
        )
    if len(message.call_id) >= _UNIQUE_ID_LENGTH:
        return message.call_id
    return message.role, message.call_id, (message.text or "").strip(), message.media


def _signature(name: str, text: str | None) -> Hashable:
    arguments = jsontext.parsed(text)
    return name, jsontext.canonical(arguments) if isinstance(arguments, dict) else text


_MATCHES: list[tuple[Callable[[Call], Hashable], Callable[[Step], Hashable]]] = [
    (lambda call: call.id or None, lambda run: run.call_id),
    (lambda call: call.signature, lambda run: _signature(run.name, run.input)),
    (lambda call: call.name, lambda run: run.name),
]


def _join(
    calls: list[Call],
    runs: list[Step],
    key_of_call: Callable[[Call], Hashable],
    key_of_run: Callable[[Step], Hashable],
) -> list[Step]:
    """Give each run to the first free call with its key; return the runs that are left."""
    if not runs:
        return runs
    free: dict[Hashable, deque[Call]] = defaultdict(deque)
    for call in calls:
        if call.run is None:
            free[key_of_call(call)].append(call)
    left = []
    for run in runs:
        candidates = free.get(key_of_run(run))
        # A call that the model has since asked again never ran: the run is the later call's.
        while candidates and len(candidates) > 1 and _asked_again(candidates, run):
            candidates.popleft()
        if candidates:
            candidates.popleft().run = run
        else:
            left.append(run)
    return left


def _asked_again(candidates: deque[Call], run: Step) -> bool:
    first, second = candidates[0].asked_at, candidates[1].asked_at
    return second is not None and second is not first and second.start_ns < run.start_ns
